//! What these checks say about real charts. The snapshots list every finding.

use rayon::prelude::*;

use crate::support::control_plane::ControlPlane;
use crate::support::corpus::{Corpus, set_flags};
use crate::support::{Project, Run, tools};

const CHECKS: [&str; 9] = [
    "crd-invalid",
    "cr-invalid",
    "crd-status-subresource",
    "crd-no-conditions",
    "status-rbac",
    "ref-missing",
    "name-too-long",
    "duplicate-key",
    "image-undeclared",
];

/// A line for each finding, under the name of what was verified.
fn summary(name: &str, run: &Run) -> String {
    let lines = CHECKS.iter().flat_map(|check| run.findings(check)).map(|finding| {
        let [severity, check, object] = ["severity", "check", "object"].map(|key| finding[key].as_str().unwrap());
        format!("  {severity} {check} {}\n", object.trim_start_matches("CustomResourceDefinition/"))
    });
    format!("{name}\n{}", lines.collect::<String>())
}

#[test]
fn charts_at_their_defaults() {
    let (corpus, _) = (need!(Corpus::with(&["charts/"])), need!(tools::program("helm")));
    let mut charts = corpus.charts();
    charts.sort_by(|a, b| a.path.cmp(&b.path));
    let summaries = charts.par_iter().map(|chart| {
        let args = ["verify", chart.path.to_str().unwrap(), "--name=demo", "-n=demo", "--format=json"];
        let run = Project::new().run(&[&args[..], &set_flags(&chart.set_required)].concat());
        summary(chart.path.file_stem().unwrap().to_str().unwrap(), &run)
    });
    insta::assert_snapshot!(summaries.collect::<String>());
}

#[test]
fn big_bang_packages() {
    let (corpus, _) = (need!(Corpus::with(&["trees/bigbang-"])), need!(tools::program("helm")));
    let trees = [
        "bigbang-external-secrets-0.9.15-bb.2-crds-added",
        "bigbang-external-secrets-0.9.15-bb.3",
        "bigbang-external-secrets-0.9.18-bb.0",
        "bigbang-external-secrets-1.3.1-bb.1",
        "bigbang-gatekeeper-3.21.0-bb.0",
        "bigbang-kyverno-3.3.6-bb.1",
        "bigbang-umbrella",
        "bigbang-velero-10.0.7-bb.0",
    ];
    let summaries = trees.par_iter().map(|tree| {
        let project = Project::new();
        corpus.unpack(&format!("trees/{tree}"), &project.path(""));
        summary(tree, &project.run(&["verify", "chart", "--name=demo", "-n=demo", "--format=json"]))
    });
    insta::assert_snapshot!(summaries.collect::<String>());
}

#[test]
fn two_hundred_generated_crds_are_sound() {
    let project = Project::new();
    need!(Corpus::with(&["crds/provider-aws"])).unpack("crds/provider-aws-package-crds", &project.path("crds"));
    let files = project.snapshot("crds");
    let crds: Vec<&[u8]> = files.iter().filter(|(path, _)| path.ends_with(".yaml")).map(|(_, it)| &it[..]).collect();
    assert_eq!(crds.len(), 200);
    project.write("all.yaml", crds.join(&b"\n---\n"[..]));
    assert_eq!(summary("all", &project.run(&["verify", "--manifests=all.yaml", "--format=json"])), "all\n");
}

/// These are the only errors above, so the real thing has to agree with them.
#[test]
fn the_charts_with_errors_do_not_install() {
    let (corpus, helm) = (
        need!(Corpus::with(&["charts/argo-cd-2", "charts/velero", "trees/bigbang-velero"])),
        need!(tools::program("helm")),
    );
    let plane = need!(ControlPlane::start());
    let project = plane.project();
    let install = |name: &str, chart: &str| project.exec(&helm, &["install", name, chart, "--no-hooks"]).exits(1);
    install("a", &corpus.chart("argo-cd-2.9.5")).says("apiextensions.k8s.io/v1beta1");
    install("b", &corpus.chart("velero-12.0.0")).says("spec.provider");
    corpus.unpack("trees/bigbang-velero-10.0.7-bb.0", &project.path(""));
    // This one's resources are hooks, which an install reaches only after a Job has run.
    let hook = project.exec(&helm, &["template", "chart", "--show-only=templates/backupstoragelocation.yaml"]).ok();
    plane.kubectl_with(&["create", "--dry-run=server"], &hook.stdout).exits(1).says("spec.provider");
}
