//! Real releases, compared and bumped.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::corpus::Corpus;
use crate::support::git::GitRepo;
use crate::support::{Project, tools, yaml_documents};

fn setup() -> Option<(Corpus, Project)> {
    Some((
        Corpus::with(&[
            "charts/external-secrets",
            "charts/vault",
            "trees/bigbang-external-secrets-0.9",
            "trees/external-secrets-upstream-",
        ])?,
        Project::new().helm(&tools::program("helm")?),
    ))
}

#[test]
fn external_secrets_0_17_stops_serving_v1beta1() {
    let (corpus, project) = need!(setup());
    corpus.unpack("trees/external-secrets-upstream-v0.16.2", &project.path("old"));
    let new = corpus.path("trees/external-secrets-upstream-v0.17.0.tar.gz");
    let run = project.run(&["diff", "old", &new, "--format=json"]).exits(1);
    let unserved = run.findings("version-unserved");
    assert_eq!(unserved.len(), 4, "{run}");
    assert!(
        unserved.iter().all(|it| it["severity"] == "error" && it["message"] == "version v1beta1 is no longer served")
    );
}

#[test]
fn new_conditions_are_safe() {
    let (corpus, project) = need!(setup());
    let [old, new] = ["0.10.0", "1.0.0"].map(|version| corpus.chart(&format!("vault-secrets-operator-{version}")));
    let added = project.run(&["diff", &old, &new, "--format=json"]).ok().findings("field-added");
    assert_eq!(added.len(), 7);
    assert!(added.iter().all(|it| it["severity"] == "note" && it["message"] == "new field: status.conditions"));
}

#[test]
fn a_wrapper_goes_through_nine_releases_and_ends_as_a_fresh_one() {
    let (corpus, project) = need!(setup());
    let init = |project: &Project, version: &str| {
        project.run(&["init", &corpus.chart(&format!("external-secrets-{version}"))]).ok();
    };
    init(&project, "0.18.2");
    for version in ["0.19.0", "0.19.2", "0.20.1", "0.20.2", "0.20.3", "0.20.4", "1.2.1", "1.3.1"] {
        if version == "0.20.2" {
            project.run(&["bump", version]).exits(1).says("field-enum");
            project.run(&["bump", version, "--allow-breaking"]).ok();
        } else {
            project.run(&["bump", version]).ok();
        }
    }
    let fresh = Project::new().helm(&need!(tools::program("helm")));
    init(&fresh, "1.3.1");
    for folder in ["chart/crds", "chart/charts", "chart/templates"] {
        assert!(project.snapshot(folder) == fresh.snapshot(folder), "{folder} differs");
    }
    for key in ["upstream", "crds", "files"] {
        assert_eq!(project.yaml("kptfile.lock")[key], fresh.yaml("kptfile.lock")[key], "{key}");
    }
    for key in ["version", "appVersion", "dependencies"] {
        assert_eq!(project.yaml("chart/Chart.yaml")[key], fresh.yaml("chart/Chart.yaml")[key], "{key}");
    }
}

#[test]
fn a_kpt_fork_is_adopted_and_bumped_without_a_conflict() {
    let (corpus, project) = need!(setup());
    let repo = GitRepo::init(&project, "../upstream");
    for tag in ["v0.9.15", "v0.9.18", "helm-chart-0.9.18"] {
        repo.clear();
        corpus.unpack(&format!("trees/external-secrets-upstream-{tag}"), &repo.path);
        repo.release(tag);
    }
    corpus.unpack("trees/bigbang-external-secrets-0.9.15-bb.3", &project.path(""));
    for kptfile in ["chart/Kptfile", "chart/crds/Kptfile"] {
        project.replace(kptfile, "https://github.com/external-secrets/external-secrets", &repo.url());
    }
    project.run(&["init"]).ok();
    project.run(&["bump", "0.9.18"]).ok().never_says("merge-conflict").says("README.md: generated");

    let values = project.read("chart/values.yaml");
    assert!(values.contains("https://bernetes.io/docs"), "our edit to a comment is lost");
    assert!(values.contains("# -- Specifies `dnsPolicy` to deployment\ndnsPolicy: ClusterFirst\n"));
    assert_eq!(values.matches("repository: registry1.dso.mil/").count(), 3);
    assert_eq!(values.matches("tag: \"v0.9.18\"").count(), 3);
    assert_eq!(values.matches("- name: private-registry").count(), 3);
    assert_eq!(project.read("chart/templates/rbac.yaml").matches("- \"webhooks\"").count(), 3);
    assert!(project.read("chart/.helmignore").contains("templates/crds/README.md"));

    // The maintainers made the same bump by hand.
    corpus.unpack("trees/bigbang-external-secrets-0.9.18-bb.0", &project.path("../by-hand"));
    let (ours, theirs) = (project.yaml("chart/Chart.yaml"), project.yaml("../by-hand/chart/Chart.yaml"));
    for key in ["version", "dependencies", "annotations"] {
        assert_eq!(ours[key], theirs[key], "{key}");
    }
    assert_eq!(ours["appVersion"], "v0.9.18");
    assert!(project.read("CHANGELOG.md").contains("---\n## [0.9.18-bb.0] - 20"));

    let apis = |stream: &str| -> BTreeMap<String, Value> {
        yaml_documents(stream)
            .into_iter()
            .map(|crd| (crd["metadata"]["name"].to_string(), crd["spec"]["versions"].clone()))
            .collect()
    };
    let files = project.snapshot("chart/crds").into_iter().filter(|(name, _)| name.ends_with(".yaml"));
    let packaged: Vec<String> = files.map(|(_, bytes)| String::from_utf8(bytes).unwrap()).collect();
    assert!(apis(&packaged.join("---\n")) == apis(&project.read("../upstream/deploy/crds/bundle.yaml")));
    project.run(&["sync", "--check"]).ok();
}
