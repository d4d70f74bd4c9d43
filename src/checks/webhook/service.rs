//! `webhook-service-missing`: the Service that a webhook calls does not exist.

use serde_json::Value;

use crate::checks::chain::{Callee, CallerKind, Chain, INJECT_FROM, Injection, ServiceRef, issuance};
use crate::k8s::{Object, Place};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text;

const CHECK: CheckId = CheckId::WebhookServiceMissing;
const REFREEZE: &str = "Helm does not template crds/: set `release` in kptfile to this release's name and namespace \
    and run `crdpack sync`";

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    let refused = |why: &str| {
        let finding =
            chain.finding(Severity::Error, CHECK, format!("the API server will refuse this webhook: {why}"), &[]);
        Some(finding.edit("give it a `service` with a name and a namespace, or an https `url`"))
    };
    let clients = || chain.caller.webhooks.iter().map(|(_, webhook)| &webhook["clientConfig"]);
    let finding = match chain.caller.target {
        Callee::Nothing => refused("it names neither a Service nor a URL"),
        Callee::Url(url) if !url.starts_with("https://") => refused("its URL is not https"),
        Callee::Service(called) if called.name.is_empty() || called.namespace.is_empty() => {
            refused("its Service lacks a name or a namespace")
        }
        Callee::Service(_) if clients().any(|client| client["url"].is_string()) => {
            refused("it names both a Service and a URL")
        }
        Callee::Service(_) if clients().any(has_relative_path) => {
            refused("its Service's path does not start with a slash").map(|it| it.edit("write the path as `/validate`"))
        }
        Callee::Service(called) if chain.route.is_none() => Some(missing(chain, called)),
        _ => frozen_injection(chain),
    };
    finding.into_iter().collect()
}

fn has_relative_path(client: &Value) -> bool {
    client["service"]["path"].as_str().is_some_and(|path| !path.is_empty() && !path.starts_with('/'))
}

fn missing(chain: &Chain<'_>, called: ServiceRef<'_>) -> Finding {
    let (cluster, caller) = (chain.cluster, &chain.caller);
    let Some(meant) = likeliest(chain, "", "Service", called.name) else { return unexplained(chain, called) };
    let namespace = cluster.namespace_of(meant);
    let key = if meant.name() == called.name { "namespace" } else { "name" };
    let finding = |severity, message: String| {
        let finding = chain.finding(severity, CHECK, message, &["service", key]);
        finding
            .detail("renders", format!("Service {}", cluster.qualified(meant)))
            .at(cluster.locate(meant, &["metadata", key]))
    };
    if is_frozen(chain) {
        let message =
            format!("this CRD's conversion webhook is frozen for {}", other_release(called.namespace, namespace));
        let mut finding = finding(Severity::Error, message)
            .edit_or(format!("{REFREEZE}; without a kptfile, correct the file"), REFREEZE);
        // A package that is stamped for another release is wrong for this one, whether or not it converts yet.
        if caller.object.annotation(crate::crd::DIGEST).is_some() {
            finding.severity = Severity::Error;
        }
        return finding;
    }
    // An object that is named after a namespace is pointed there on purpose, perhaps at another installation.
    let is_deliberate =
        called.namespace != cluster.release.name && caller.object.name().ends_with(&format!("-{}", called.namespace));
    if key == "namespace" && is_deliberate && !caller.fails_closed() {
        let message =
            format!("this webhook is set up for the namespace {}, but its Service is in {namespace}", called.namespace);
        return finding(Severity::Warning, message)
            .help(cluster.release.installer.help_with_namespace(called.namespace));
    }
    finding(Severity::Error, "this webhook calls a Service that does not exist".to_owned()).edit(match key {
        "namespace" => "build the namespace from .Release.Namespace, here and in the Service".to_owned(),
        _ => format!("build both names from one template: did you mean `{}`?", meant.name()),
    })
}

/// The release has no Service like the one called, so another release may provide it.
fn unexplained(chain: &Chain<'_>, called: ServiceRef<'_>) -> Finding {
    let (cluster, caller) = (chain.cluster, &chain.caller);
    let runs_pods = cluster.workloads.iter().any(|it| cluster.is_ours(it.object) && !it.is_job());
    let is_foreign = called.namespace != cluster.release.namespace;
    let severity = match (runs_pods, caller.fails_closed()) {
        (false, false) => Severity::Note,
        // A release of CRDs alone leaves the operator to another on purpose.
        _ if cluster.ours().all(|object| object.kind() == crate::crd::KIND) && is_frozen(chain) => Severity::Note,
        (false, true) if is_foreign || caller.role != CallerKind::Admission => Severity::Warning,
        (true, false) if is_foreign => Severity::Warning,
        _ => Severity::Error,
    };
    let message = match severity {
        Severity::Error => "this webhook calls a Service that does not exist",
        _ => "this webhook calls a Service that another release must provide",
    };
    let mut services =
        cluster.all("", "Service").filter(|it| cluster.is_ours(it)).map(|it| cluster.qualified(it)).peekable();
    let rendered = if services.peek().is_none() { "no Service".to_owned() } else { text::some_of(services, 4) };
    chain
        .finding(severity, CHECK, message, &["service"])
        .detail("renders", rendered)
        .help("render that Service, or show that the cluster has it with --existing")
}

/// Whether `inject-ca-from` misses only because it was frozen for another release.
pub fn is_injection_frozen(chain: &Chain<'_>) -> bool {
    frozen_injection(chain).is_some()
}

fn frozen_injection(chain: &Chain<'_>) -> Option<Finding> {
    let Some(Injection::Certificate { reference, found: None }) = chain.trust.injection else { return None };
    let (namespace, name) = reference.split_once('/').filter(|_| is_frozen(chain) && chain.route.is_some())?;
    let (cluster, object) = (chain.cluster, chain.caller.object);
    let meant = likeliest(chain, issuance::GROUP, "Certificate", name)?;
    let message =
        format!("this CRD's CA injection is frozen for {}", other_release(namespace, cluster.namespace_of(meant)));
    let finding = Finding::error(CHECK, object.id(), message)
        .at(cluster.locate(object, &["metadata", "annotations", INJECT_FROM]));
    let finding = finding.detail("trusts", chain.describe_trust());
    Some(
        finding
            .detail("renders", format!("Certificate {}", cluster.qualified(meant)))
            .edit_or(format!("{REFREEZE}; without a kptfile, correct the file"), REFREEZE),
    )
}

fn is_frozen(chain: &Chain<'_>) -> bool {
    chain.caller.role == CallerKind::Conversion && chain.caller.object.origin.place == Place::CrdsFolder
}

fn other_release(frozen_namespace: &str, namespace: &str) -> String {
    match frozen_namespace == namespace {
        true => "another release name".to_owned(),
        false => format!("another namespace, {frozen_namespace}"),
    }
}

/// The release's object that `name` was meant for: the same name, a misspelling, or another release's prefix.
fn likeliest<'a>(chain: &Chain<'a>, group: &str, kind: &str, name: &str) -> Option<&'a Object> {
    let ours: Vec<&Object> = chain.cluster.all(group, kind).filter(|it| chain.cluster.is_ours(it)).collect();
    let shared_words = |it: &Object| it.name().rsplit('-').zip(name.rsplit('-')).take_while(|(a, b)| a == b).count();
    match text::nearest(name, ours.iter().map(|it| it.name())) {
        Some(near) => ours.into_iter().find(|it| it.name() == near),
        None => ours.into_iter().filter(|it| shared_words(it) > 0).max_by_key(|it| shared_words(it)),
    }
}
