//! `package` in a fresh checkout takes the lock's word, and no longer than that word holds.

use super::{crd, project, with_upstream};
use crate::support::server::Server;
use crate::support::{Project, Run};

/// A package whose CRDs come from a server, which a full check has to ask.
fn with_remote_crds(server: &Server) -> Option<Project> {
    let project = with_upstream(&[("templates/a.yaml", &crd("Bolt"))])?;
    server.serve("/crds.yaml", crd("Cog"));
    project.run(&["init", "../upstream", "--layout=wrap", "--crds", &server.url("/crds.yaml")]).ok();
    Some(project)
}

fn with_empty_cache(project: &Project, args: &[&str]) -> Run {
    let _ = std::fs::remove_dir_all(project.path("../cache"));
    project.run(args)
}

#[test]
fn it_downloads_nothing_and_renders_once() {
    let server = Server::start();
    let project = need!(with_remote_crds(&server));
    project.write("kptfile", project.read("kptfile") + "# a comment\nallow: []\n");
    assert_eq!(server.requests().len(), 1);
    let run = with_empty_cache(&project, &["package", "-v"]).ok();
    assert_eq!((server.requests().len(), run.stderr.matches("Rendering").count()), (0, 1), "{run}");
    with_empty_cache(&project, &["sync", "--check"]).ok();
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn sync_proves_the_finished_chart_only_if_the_lock_does_not_vouch_for_it() {
    let project = need!(with_upstream(&[("templates/a.yaml", &crd("Bolt"))]));
    project.run(&["init", "../upstream", "--layout=fork"]).ok();
    let renders = || project.run(&["sync", "--locked", "-v"]).ok().stderr.matches("Rendering").count();
    let synced = project.snapshot("chart");
    std::fs::remove_dir_all(project.path("chart/crds")).unwrap();
    assert_eq!(renders(), 1);
    assert_eq!(project.snapshot("chart"), synced);
    project.write("chart/templates/NOTES.txt", "an edit");
    assert_eq!(renders(), 2);
}

#[test]
fn an_edit_to_any_input_or_generated_file_is_caught() {
    let server = Server::start();
    let project = need!(with_remote_crds(&server));
    for (path, from, to) in [
        ("chart/crds/bolts.example.com.yaml", "Namespaced", "Cluster"),
        ("chart/templates/crdpack-keeper.yaml", "The CRD keeper", "A keeper"),
        ("chart/Chart.lock", "1.0.0", "1.0.1"),
        ("kptfile", "namespace: demo", "namespace: other"),
        ("kptfile.lock", "installedFrom: crds/cogs", "installedFrom: crds/nuts"),
        ("../upstream/templates/a.yaml", "Namespaced", "Cluster"),
    ] {
        let before = project.read(path);
        project.replace(path, from, to);
        let run = with_empty_cache(&project, &["package"]);
        assert_ne!(run.code, Some(0), "{path}: {run}");
        project.write(path, before);
    }
    with_empty_cache(&project, &["package", "-v"]).ok().never_says("against upstream");
}

#[test]
fn a_harmless_edit_costs_only_the_full_check() {
    let server = Server::start();
    let project = need!(with_remote_crds(&server));
    project.write("chart/templates/NOTES.txt", "Welcome");
    with_empty_cache(&project, &["package", "-v"]).ok().says("a file has changed since the last sync");
    project.run(&["sync", "--check"]).ok();
    project.run(&["sync", "--locked"]).ok();
    project.run(&["sync"]).ok();
    with_empty_cache(&project, &["package", "-v"]).ok().never_says("against upstream");
}

#[test]
fn init_tells_git_to_ignore_the_archives() {
    for (before, after) in [(None, "/dist/\n"), (Some("*.log"), "*.log\n/dist/\n"), (Some("dist\r\n"), "dist\r\n")] {
        let project = need!(project());
        before.into_iter().for_each(|rules| project.write(".gitignore", rules));
        project.run(&["init", "widget-operator", "--repo", &super::sample_repository()]).ok();
        assert_eq!(project.read(".gitignore"), after);
    }
}
