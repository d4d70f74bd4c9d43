//! How much `verify` says about real packages.

use std::collections::BTreeSet;

use crate::support::corpus::Corpus;
use crate::support::{Project, tools};

/// Each package, the most lines that it may take, and the errors and warnings that must be among them.
const PACKAGES: [(&str, usize, &str); 4] = [
    (
        "external-secrets-1.3.1-bb.1",
        40,
        "error[crd-drift warning[crd-drift warning[crd-no-upgrade-path warning[pin-mismatch",
    ),
    // Its pod's `securityContext` has a container's field, and velero's `resources` has an `upgradeJob`.
    ("gatekeeper-3.21.0-bb.0", 24, "error[object-invalid warning[image-undeclared"),
    ("neuvector-2.8.12-bb.0", 25, "warning[cert-unstable warning[values-ignored"),
    // Its storage locations are upgrade hooks.
    ("velero-10.0.7-bb.0", 30, "error[cr-invalid error[object-invalid warning[upgrade-deletes"),
];

#[test]
fn a_real_package_fits_a_screen_with_its_errors_and_warnings() {
    let (corpus, helm) = (need!(Corpus::with(&["trees/bigbang-"])), need!(tools::program("helm")));
    for (package, most, expected) in PACKAGES {
        let project = Project::new().helm(&helm);
        corpus.unpack(&format!("trees/bigbang-{package}"), &project.path(""));
        let run = project.run(&["verify", "chart", "--offline"]);
        let headlines = run.stdout.lines().filter_map(|line| Some(line.split_once("]: ")?.0));
        let faults: BTreeSet<&str> = headlines.filter(|line| !line.starts_with("note")).collect();
        assert_eq!(Vec::from_iter(faults).join(" "), expected, "{run}");
        assert!(run.stdout.lines().count() <= most, "{run}");
    }
}
