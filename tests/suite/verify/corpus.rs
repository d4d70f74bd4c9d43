//! The webhook and certificate checks on real charts, at their defaults and with each other kind of certificate.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;

use rayon::prelude::*;
use serde_json::Value;

use super::fixture::{CRD, Release, verdict};
use crate::support::corpus::{Corpus, CorpusChart, set_flags};
use crate::support::{Project, tools, yaml_documents};

pub struct Rendered {
    pub chart: String,
    /// `default`, or one of the manifest's `cert_alternatives`.
    pub variant: String,
    pub label: String,
    verdict: Vec<String>,
    /// None for a chart with no webhook. CRDs have lost their schemas, which no chain depends on.
    pub release: Option<Release>,
}

/// Every chart is rendered once for all the tests.
pub fn rendered() -> Option<&'static [Rendered]> {
    static RENDERED: OnceLock<Vec<Rendered>> = OnceLock::new();
    let (corpus, helm) = (Corpus::with(&["charts/"])?, tools::program("helm")?);
    Some(RENDERED.get_or_init(|| {
        let (charts, default) = (corpus.charts(), ("default".to_owned(), Vec::new()));
        let variants = charts.iter().flat_map(|chart| {
            [(&default.0, &default.1)].into_iter().chain(&chart.cert_alternatives).map(move |variant| (chart, variant))
        });
        // A pool of its own, since a thread of the shared one may be waiting for this very value.
        let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
        let variants: Vec<_> = variants.collect();
        pool.install(|| variants.par_iter().map(|(chart, (variant, set))| render(&helm, chart, variant, set)).collect())
    }))
}

fn render(helm: &Path, chart: &CorpusChart, variant: &str, set: &[String]) -> Rendered {
    let (project, name) = (Project::new(), chart.name.as_str());
    let template =
        ["template", name, chart.path.to_str().unwrap(), "-n", name, "--include-crds", "--kube-version=1.34.0"];
    let stream =
        project.exec(helm, &[&template[..], &set_flags(chart.set_required.iter().chain(set))].concat()).ok().stdout;
    project.write("release.yaml", &stream);
    let has_webhooks =
        ["\nkind: ValidatingWebhookConfiguration", "\nkind: MutatingWebhookConfiguration", "\nkind: APIService"];
    let release = has_webhooks.iter().any(|kind| stream.contains(kind)).then(|| {
        Release::new(name, yaml_documents(&without_schemas(&stream)).into_iter().filter(is_relevant).collect())
    });
    Rendered {
        chart: name.to_owned(),
        variant: variant.to_owned(),
        label: format!("{name} {} ({variant})", chart.version),
        verdict: verdict(&project.run(&["verify", "--manifests=release.yaml", "--format=json"])),
        release,
    }
}

fn without_schemas(stream: &str) -> String {
    let mut schema_indent = None;
    let is_kept = |line: &&str| {
        let indent = line.len() - line.trim_start().len();
        if schema_indent.is_some_and(|start| indent > start || line.trim().is_empty()) {
            return false;
        }
        schema_indent = (line.trim() == "openAPIV3Schema:").then_some(indent);
        true
    };
    stream.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect()
}

fn is_relevant(object: &Value) -> bool {
    object["kind"] == CRD || !object["apiVersion"].as_str().unwrap_or_default().starts_with("monitoring.")
}

#[test]
fn the_corpus_has_no_error_and_only_warnings_that_are_true() {
    let rendered = need!(rendered());
    let line = |it: &Rendered| format!("{} ({}): {}", it.chart, it.variant, it.verdict.join(", "));
    let found: BTreeSet<String> = rendered.iter().filter(|it| !it.verdict.is_empty()).map(line).collect();
    let expected = [
        // It calls istiod, which another chart installs.
        "base (default): note webhook-service-missing",
        "capsule (default): note cert-unverified",
        "cert-manager (default): note cert-unverified",
        // The user brings the Certificate. A rule names `mapsservers`, and the plural is `elasticmapsservers`.
        "eck-operator (cert-manager): warning cert-ref, warning webhook-rule-unmatched",
        "eck-operator (default): note cert-unverified, warning webhook-rule-unmatched",
        // The user brings the Issuer.
        "external-secrets (cert-manager): warning cert-ref",
        "external-secrets (default): note cert-unverified",
        "gatekeeper (default): note cert-unverified",
        "ingress-nginx (default): note cert-unverified",
        // Its values put the ServiceAccount and one webhook in istio-system, and it is rendered elsewhere.
        "istiod (default): warning webhook-ca-missing, warning webhook-service-missing",
        "keda (default): note cert-unverified",
        "kube-prometheus-stack (default): note cert-unverified",
        "metallb (default): note cert-unverified",
        "metrics-server (default): note cert-unverified",
    ];
    assert_eq!(found.iter().collect::<Vec<_>>(), expected);
}

#[test]
fn the_warnings_that_need_a_chart_or_a_namespace_are_true_too() {
    let (corpus, helm) = (
        need!(Corpus::with(&["charts/istiod", "charts/base", "charts/aws-load-balancer"])),
        need!(tools::program("helm")),
    );
    let project = Project::new().helm(&helm);
    let verify = |chart, flag| verdict(&project.run(&["verify", &corpus.chart(chart), "--format=json", flag]));
    assert_eq!(verify("istiod-1.28.3", "--namespace=istio-system"), ["note cert-unverified"]);
    assert_eq!(verify("base-1.29.0", "--namespace=istio-system"), ["note webhook-service-missing"]);
    assert_eq!(verify("aws-load-balancer-controller-3.5.0", "--set=clusterName=demo"), ["warning cert-unstable"]);
}
