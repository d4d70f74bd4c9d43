//! What `diff` predicts for real upgrades, against what `rehearse` then finds.

use std::collections::BTreeSet;

use serde_json::Value;

use super::upgrades::{case, project};
use crate::support::corpus::{Corpus, sample, set_flags};
use crate::support::{Project, Run, tools};

fn errors(run: &Run) -> Vec<Value> {
    assert_ne!(run.code, Some(2), "{run}");
    run.json()["findings"].as_array().unwrap().iter().filter(|it| it["severity"] == "error").cloned().collect()
}

/// Other breaking changes are about the users' own objects, which a bare rehearsal lacks.
fn stops_or_deletes(finding: &Value) -> bool {
    match finding["check"].as_str().unwrap() {
        "crd-removed" => finding.to_string().contains("`helm upgrade` deletes it"),
        "version-removed" => finding.to_string().contains("the API server rejects"),
        check => check.starts_with("upgrade-") || ["api-removed", "crd-moved", "scope-changed"].contains(&check),
    }
}

/// Gives the objects that both name.
fn assert_agree(project: &Project, old: &str, new: &str, flags: &[&str]) -> BTreeSet<String> {
    let run = |args: &[&str]| project.run(&[args, flags, &["--offline", "--format=json"]].concat());
    let (diff, rehearsal) = (run(&["diff", old, new]), run(&["rehearse", new, "--from", old]));
    let object = |finding: Value| finding["object"].as_str().unwrap().to_owned();
    let predicted: BTreeSet<String> = errors(&diff).into_iter().filter(stops_or_deletes).map(object).collect();
    let found: BTreeSet<String> = errors(&rehearsal).into_iter().map(object).collect();
    assert_eq!(predicted, found, "{rehearsal}");
    assert_ne!(rehearsal.json()["rehearsal"]["result"], "inconclusive", "{rehearsal}");
    found
}

#[test]
fn diff_predicts_the_rehearsal_of_a_sample_of_the_consecutive_pairs_of_the_corpus() {
    let (corpus, project) = (need!(Corpus::with(&["charts/"])), need!(project()));
    need!(tools::program("etcd").and(tools::program("kube-apiserver")));
    let mut charts = corpus.charts();
    charts.sort_by_key(|it| (it.name.clone(), semver::Version::parse(it.version.trim_start_matches('v')).unwrap()));
    let pairs: Vec<_> =
        charts.windows(2).filter(|it| it[0].name == it[1].name && it[0].version != it[1].version).collect();
    assert!(pairs.len() > 15, "{}", pairs.len());
    for pair in sample(pairs, 6) {
        let [old, new] = [&pair[0], &pair[1]].map(|chart| chart.path.to_str().unwrap());
        // No server that can be rehearsed on takes a `v1beta1` CRD, so such a release cannot be the old one.
        if pair[0].version == "2.9.5" {
            project.run(&["verify", old, "--offline"]).exits(1).says("v1beta1");
            continue;
        }
        assert_agree(&project, old, new, &set_flags(pair[1].set_required.iter().chain(&pair[1].set_all_crds)));
    }
}

#[test]
fn diff_predicts_the_rehearsal_of_upgrades_that_go_wrong() {
    let project = need!(project());
    need!(tools::program("etcd").and(tools::program("kube-apiserver")));
    for name in ["upgrade-claim-renamed", "upgrade-hook-to-object", "upgrade-selector", "diff-crd-switch-renamed"] {
        let [old, new] = ["old", "new"].map(|side| case(&format!("{name}/{side}")));
        assert_eq!(assert_agree(&project, &old, &new, &["--set=installCRDs=true"]).len(), 1, "{name}");
    }
}

#[test]
fn diff_predicts_the_rehearsal_of_real_upgrades_that_go_wrong() {
    let corpus = need!(Corpus::with(&["charts/cert-manager-v1.1", "charts/keda-2.1"]));
    let project = need!(project());
    need!(tools::program("etcd").and(tools::program("kube-apiserver")));
    // A new name changes each selector, and a CRD that is turned off is deleted.
    for (old, new, edit, expected) in [
        (
            "cert-manager-v1.18.2",
            "cert-manager-v1.19.1",
            "nameOverride: other\nfullnameOverride: cert-manager",
            "Deployment/",
        ),
        ("keda-2.17.3", "keda-2.18.0", "crds: {install: false}", "CustomResourceDefinition/"),
    ] {
        let folder = old.rsplit_once('-').unwrap().0;
        project.exec("tar", &["-xzf", &corpus.chart(new)]).ok();
        let values = format!("{folder}/values.yaml");
        project.write(&values, format!("{}\n{edit}\n", project.read(&values)));
        let found = assert_agree(&project, &corpus.chart(old), folder, &[]);
        assert!(!found.is_empty() && found.iter().all(|object| object.starts_with(expected)), "{found:?}");
    }
}
