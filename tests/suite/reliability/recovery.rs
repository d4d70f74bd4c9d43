//! What people do between a kill and the next run.

use super::faults::Faults;
use super::{Files, assert_same, package, restore};
use crate::support::Project;

/// A sync to 0.2.0, killed once it has swapped two files. Gives the files from before it.
fn half_synced() -> Option<(Project, Files)> {
    let project = package("wrap")?;
    let old = project.snapshot("");
    project.replace("kptfile", "0.1.0", "0.2.0");
    let (start, faults) = (project.snapshot(""), Faults::new(&project, &["sync"])?);
    project.run(&["sync"]).ok();
    restore(&project, "", &start);
    let points = faults.points();
    let mut swaps = points.iter().filter(|point| point.call.starts_with("rename") && point.line.contains("/new/"));
    restore(&project, "", &start);
    faults.kill_at(swaps.nth(2).unwrap());
    Some((project, old))
}

#[test]
fn a_file_edited_since_the_kill_is_kept() {
    let (project, _) = need!(half_synced());
    let path = "chart/crds/widgets.example.com.yaml";
    project.write(path, "# Mine now.\n");
    project.run(&["sync", "--check"]).exits(1).says("Finishing").says("changed while crdpack was working on it");
    assert_eq!(project.read(path), "# Mine now.\n");
}

#[test]
fn a_package_restored_from_version_control_stays_restored() {
    let (project, old) = need!(half_synced());
    old.iter().for_each(|(path, bytes)| project.write(path, bytes));
    project.run(&["sync", "--check"]).says("whose changes have been undone");
    assert_same(&project.snapshot(""), &old, "after the restore");
}

#[test]
fn a_journal_cannot_reach_outside_the_package() {
    let project = need!(package("wrap"));
    for path in ["../outside", ".git/hooks/pre-commit"] {
        project.write(&format!(".crdpack-staging/new/{path}"), "planted");
        project.write(".crdpack-staging/journal.json", format!(r#"[{{"path": "{path}", "remove": false}}]"#));
        project.run(&["sync"]).exits(2).says("is outside the package");
        assert!(!project.path(path).exists());
    }
}

#[test]
fn a_temporary_file_is_swept_only_when_its_run_has_gone() {
    let project = need!(package("wrap")).file("dist/.crdpack-tmp-live", "").file("dist/.crdpack-tmp-dead", "");
    let live = std::fs::File::open(project.path("dist/.crdpack-tmp-live")).unwrap();
    live.lock().unwrap();
    project.run(&["package"]).ok();
    assert!(project.path("dist/.crdpack-tmp-live").exists() && !project.path("dist/.crdpack-tmp-dead").exists());
}
