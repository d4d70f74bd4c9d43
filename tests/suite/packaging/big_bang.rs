//! Every Big Bang package of the corpus is adopted, synced and packaged with no hand edit, or has a true fault.

use std::collections::BTreeSet;

use crate::support::corpus::Corpus;
use crate::support::git::GitRepo;
use crate::support::{Project, tools};

fn unpacked(name: &str) -> Option<(Corpus, Project)> {
    let corpus = Corpus::with(&[&format!("trees/bigbang-{name}"), "trees/external-secrets-upstream-"])?;
    let project = Project::new().helm(&tools::program("helm")?);
    corpus.unpack(&format!("trees/bigbang-{name}"), &project.path(""));
    // git reaches only the repository that a test fills.
    let mut mirrors = format!("https://github.com=file://{}", project.path("../absent").display());
    if project.path("chart/Kptfile").exists() {
        let origin = project.yaml("chart/Kptfile")["upstream"]["git"]["repo"].take();
        mirrors += &format!(",{}=file://{}", origin.as_str().unwrap(), project.path("../upstream").display());
    }
    Some((corpus, project.env("CRDPACK_MIRRORS", mirrors)))
}

/// The checks that stop `package`. `flags` are for `init`.
fn errors(project: &Project, flags: &[&str]) -> BTreeSet<String> {
    project.run(&[&["init"], flags].concat()).ok();
    project.run(&["sync", "--offline"]).ok();
    let run = project.run(&["package", "--offline", "--format=json"]);
    let findings = run.json()["findings"].take();
    let errors = findings.as_array().unwrap().iter().filter(|finding| finding["severity"] == "error");
    let checks: BTreeSet<String> = errors.map(|finding| finding["check"].as_str().unwrap().to_owned()).collect();
    run.exits(i32::from(!checks.is_empty()));
    checks
}

#[test]
fn a_sample_of_the_wrappers_is_packaged() {
    // The tests of `bump` adopt the releases before these.
    let names = [
        "argocd-9.4.2-bb.0",
        "eck-operator-3.3.1-bb.0",
        "external-secrets-1.3.1-bb.1",
        "kiali-2.22.0-bb.0",
        "kyverno-3.6.2-bb.1",
        "kyverno-3.7.0-bb.1",
        "neuvector-2.8.12-bb.0",
    ];
    for name in crate::support::corpus::sample(names, 2) {
        let (_, project) = need!(unpacked(name));
        assert_eq!(errors(&project, &["--offline"]), [].into(), "{name}");
    }
}

#[test]
fn each_fork_of_external_secrets_is_packaged() {
    for (name, tags) in [
        ("0.9.15-bb.2-crds-added", &["v0.9.15"][..]),
        ("0.9.15-bb.3", &["v0.9.15"]),
        ("0.9.18-bb.0", &["v0.9.18", "helm-chart-0.9.18"]),
    ] {
        let (corpus, project) = need!(unpacked(&format!("external-secrets-{name}")));
        let repo = GitRepo::init(&project, "../upstream");
        for tag in tags {
            repo.clear();
            corpus.unpack(&format!("trees/external-secrets-upstream-{tag}"), &repo.path);
            repo.release(tag);
        }
        assert_eq!(errors(&project, &[]), [].into(), "{name}");
    }
}

/// The corpus lacks these forks' upstreams, so each fork's own files stand in for them.
#[test]
fn each_other_fork_is_packaged_or_has_a_true_fault() {
    // Velero's custom resources are invalid until a provider is chosen. It and Gatekeeper have a misplaced field.
    for (name, faults) in [
        ("gatekeeper-3.21.0-bb.0", &["object-invalid"][..]),
        ("kyverno-3.3.6-bb.1", &[]),
        ("velero-10.0.7-bb.0", &["cr-invalid", "object-invalid"]),
    ] {
        let (_, project) = need!(unpacked(name));
        let (repo, origin) =
            (GitRepo::init(&project, "../upstream"), &project.yaml("chart/Kptfile")["upstream"]["git"]);
        let folder = format!("../upstream/{}", origin["directory"].as_str().unwrap().trim_matches('/'));
        for (path, bytes) in project.snapshot("chart").into_iter().filter(|(path, _)| path != "Kptfile") {
            project.write(&format!("{folder}/{path}"), bytes);
        }
        project.replace(&format!("{folder}/Chart.yaml"), &name[name.len() - "-bb.0".len()..], "");
        repo.release(origin["ref"].as_str().unwrap());
        assert_eq!(Vec::from_iter(errors(&project, &[])), faults, "{name}");
    }
}
