//! Whether a live CRD differs from its file has to be judged without being fooled by the API server's defaults.

use std::collections::BTreeMap;

use crate::support::control_plane::ControlPlane;
use crate::support::corpus::{Corpus, set_flags};
use crate::support::tools;

#[test]
fn every_corpus_crd_is_current_once_applied() {
    let (corpus, _helm, plane) = (need!(Corpus::find()), need!(tools::program("helm")), need!(ControlPlane::start()));
    let project = plane.project();
    let mut charts = corpus.charts();
    charts.sort_by_key(|chart| semver::Version::parse(chart.version.trim_start_matches('v')).unwrap());
    let newest: BTreeMap<_, _> = charts.iter().filter(|it| !it.crds.is_empty()).map(|it| (&it.name, it)).collect();

    let mut compared = 0;
    for chart in newest.values() {
        let flags = set_flags(chart.set_required.iter().chain(&chart.set_all_crds));
        let run = |command: &[&str]| {
            project.run(&[command, &[chart.path.to_str().unwrap(), "--format=json"], &flags].concat()).json()
        };
        let applied = run(&["apply", "--take-ownership"]);
        assert_eq!(applied["findings"], serde_json::json!([]), "{}", chart.name);
        for crd in run(&["preflight"])["crds"].as_array().unwrap() {
            assert_eq!(crd["state"], "current", "{}", crd["name"]);
            compared += 1;
        }
    }
    assert!(compared > 150, "only {compared} CRDs were compared");
}
