//! Files as people and their tools save them give the clean file's result, or a message that names the cause.

use super::{CHART_YAML, assert_same, crd, package, project, restore};
use crate::support::git::GitRepo;

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
}

/// The same YAML, saved in other ways.
fn forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = text.replace('\n', "\r\n");
    vec![
        ("BOM", format!("\u{feff}{text}").into()),
        ("CRLF", windows.clone().into()),
        ("UTF-16LE", utf16(&windows, u16::to_le_bytes)),
        ("UTF-16BE", utf16(text, u16::to_be_bytes)),
        ("no last newline", text.trim_end().into()),
        ("comment-only documents", format!("# one\n---\n# two\n---\n{text}---\n# three\n").into()),
        ("markers", format!("# one\n%YAML 1.1\n---\n{text}...\n").into()),
    ]
}

#[test]
fn a_kptfile_or_a_lock_in_any_form_changes_nothing() {
    let project = need!(package("wrap"));
    for path in ["kptfile", "kptfile.lock"] {
        let clean = project.read(path);
        let layouts = ["no last newline", "comment-only documents", "markers"];
        // The lock is generated, so only its encoding may vary.
        for (form, bytes) in forms(&clean).into_iter().filter(|(form, _)| path == "kptfile" || !layouts.contains(form))
        {
            project.write(path, bytes);
            let run = project.run(&["sync", "--check"]);
            assert_eq!(run.code, Some(0), "{path} with {form}: {run}");
        }
        project.write(path, clean);
    }
}

#[test]
fn values_in_any_form_are_edited_and_read_alike() {
    let project = need!(package("wrap"));
    let (clean, values) = (project.snapshot(""), "# Ours.\nupstream:\n  replicaCount: 7\n");
    for (form, bytes) in forms(values) {
        restore(&project, "", &clean);
        project.write("chart/values.yaml", &bytes);
        let run = project.run(&["sync"]);
        if form == "comment-only documents" {
            run.exits(2).says("chart/values.yaml").says("Helm 3 ignores all that follows the `---` at line 4");
            continue;
        }
        assert_eq!(run.code, Some(0), "{form}: {run}");
        let edited = project.read("chart/values.yaml");
        assert!(["# Ours.", "replicaCount: 7", "install: false"].iter().all(|part| edited.contains(part)), "{edited}");
        assert_eq!(edited.matches('\r').count(), if bytes.contains(&b'\r') { edited.lines().count() } else { 0 });
    }
}

#[test]
fn crd_and_values_files_in_any_form_extract_alike() {
    let project = need!(project()).file("my chart/Chart.yaml", CHART_YAML);
    project.write("my chart/templates/a.yaml", crd("{{ .Values.plural }}").replace("K{{", "K{{-"));
    let (crds, values) = (format!("{}---\n{}", crd("as"), crd("bs")), "plural: cs\n");
    let extract = |crds: &[u8], values: &[u8]| {
        project.write("my chart/crds/two of them.yaml", crds);
        project.write("my values.yaml", values);
        restore(&project, "my crds", &Default::default());
        project.run(&["extract", "my chart", "-f", "my values.yaml", "--out", "my crds"])
    };
    extract(crds.as_bytes(), values.as_bytes()).ok();
    let clean = project.snapshot("my crds");
    assert_eq!(clean.keys().collect::<Vec<_>>(), ["as.example.com.yaml", "bs.example.com.yaml", "cs.example.com.yaml"]);
    for ((form, saved), (_, values)) in forms(&crds).into_iter().zip(forms(values)) {
        if form.starts_with("UTF-16") {
            // Helm would install some of these CRDs, or none.
            extract(&saved, &values).exits(2).says("two of them.yaml").says("save the file as UTF-8");
            extract(crds.as_bytes(), &values).ok();
        } else {
            extract(&saved, &values).ok();
        }
        assert_same(&project.snapshot("my crds"), &clean, form);
    }
}

#[test]
fn a_mark_left_by_joining_files_is_named() {
    let joined = format!("\u{feff}{}\u{feff}---\n{}", crd("as"), crd("bs"));
    let project = need!(project()).file("c/Chart.yaml", CHART_YAML).file("c/crds/all.yaml", joined);
    project.run(&["extract", "c", "--out", "out"]).exits(2).says("line 19").says("remove the byte order mark");
}

#[test]
fn tabs_and_other_encodings_are_named() {
    let project = need!(package("wrap"));
    for (path, command) in [("kptfile", "sync"), ("chart/values.yaml", "sync"), ("chart/Chart.yaml", "package")] {
        let clean = project.read(path);
        project.write(path, format!("{clean}more:\n\tkey: 1\n"));
        project.run(&[command]).exits(2).says(path.trim_start_matches("chart/")).says("does not allow tabs");
        project.write(path, [clean.as_bytes(), b"# caf\xe9\n"].concat());
        project.run(&[command]).exits(2).says(path.trim_start_matches("chart/")).says("save the file as UTF-8");
        project.write(path, clean);
    }
}

#[test]
fn an_unquoted_1_10_is_not_1_1() {
    let project = need!(project());
    let repo = GitRepo::init(&project, "../my demo.git");
    for version in ["1.1", "1.10"] {
        project.write("../my demo.git/Chart.yaml", CHART_YAML.replace("1.0.0", &format!("{version}.0")));
        project.write("../my demo.git/templates/a.yaml", "# {{ .Capabilities.KubeVersion }}\n");
        repo.release(version);
    }
    let upstream = format!("upstream:\n  git: {}\n  ref: 1.10\n  version: 1.10\n", repo.path.display());
    project
        .write("my package/kptfile", format!("apiVersion: crdpack/v1\nkind: Package\nkubeVersion: 1.30\n{upstream}"));
    project.run(&["-C", "my package", "sync"]).ok();
    project.run(&["-C", "my package", "package"]).ok();
    assert!(project.path("my package/dist/demo-1.10.0.tgz").exists());
}

#[test]
fn a_clone_with_autocrlf_has_no_drift_and_packs_alike() {
    for layout in ["wrap", "fork"] {
        let project = need!(package(layout))
            .file("chart/.helmignore", "*.bak\n")
            .file("chart/left.bak", "out\n")
            .file("chart/LATIN-1.txt", b"caf\xe9\n")
            .file("chart/icon.bin", b"\0\r\n\n");
        let repo = GitRepo::init(&project, "");
        repo.release("v1");
        repo.git(&["clone", "--config", "core.autocrlf=true", ".", "../clone"]);
        assert!(project.read("../clone/kptfile.lock").contains("\r\n"));
        let cloned = project.snapshot("../clone");
        project.run(&["-C", "../clone", "sync", "--check"]).ok();
        project.run(&["-C", "../clone", "sync", "--locked"]).ok();
        assert_same(&project.snapshot("../clone"), &cloned, layout);
        project.run(&["package"]).ok();
        project.run(&["-C", "../clone", "package"]).ok();
        assert_same(&project.snapshot("../clone/dist"), &project.snapshot("dist"), layout);
    }
}
