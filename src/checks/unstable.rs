//! `cert-unstable` and `secret-unstable`: a certificate or a password differs from one render to the next.

use serde_json::Value;

use super::Release;
use super::chain::x509::Certificate;
use super::chain::{Bundle, secret};
use super::install_order::InstallPhase;
use crate::helm::chart::Chart;
use crate::helm::chart::templates::makes_random_text;
use crate::k8s::{Index, Object, Place};
use crate::release::model::Program;
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;

const UNDER_ARGO: &str = "under Argo CD, which cannot `lookup`, it is never in sync, and each sync replaces it";
const UNDER_HELM: &str = "each upgrade replaces it, while running pods keep the old one";

pub fn may_change_by_itself(object: &Object) -> bool {
    object.origin.place != Place::CrdsFolder && (holds_secrets(object) || !certificates(object).is_empty())
}

/// Whether a second render could differ in a way that matters.
pub fn needs_second_render(chart: &Chart, supplied: &Value, objects: &[Object]) -> bool {
    let changeable: Vec<&Object> = objects.iter().filter(|object| may_change_by_itself(object)).collect();
    changeable.iter().any(|object| !certificates(object).is_empty())
        || (!changeable.is_empty() && makes_random_text(chart, supplied))
}

pub fn check(release: &Release<'_>, rendered_again: &[Object]) -> Vec<Finding> {
    let twins: Index<_, _> = rendered_again.iter().map(|object| (object.id(), object)).collect();
    // Helm keeps what a template reads back, and what a hook creates only at the install.
    let is_kept_by_helm = |object: &Object| {
        (object.is_hook() && !object.hooks().any(|event| event.ends_with("-upgrade"))) || release.reads_cluster(object)
    };
    let (mut findings, mut secrets, mut callers) = (Vec::new(), Vec::new(), Vec::new());
    for object in release.objects.iter().filter(|object| may_change_by_itself(object)) {
        let (first, twins) = (certificates(object), twins.get(&object.id()));
        let certificate_changes = !first.is_empty() && !twins.iter().any(|twin| certificates(twin) == first);
        let keys = changing_keys(object, twins, certificate_changes);
        let is_kept = (certificate_changes || !keys.is_empty()) && is_kept_by_helm(object);
        if is_kept && release.is_installed_by_helm() {
            continue;
        }
        if !keys.is_empty() {
            findings.push(password(release, object, &keys, is_kept));
        }
        if certificate_changes {
            if object.kind() == "Secret" { &mut secrets } else { &mut callers }.push((object, is_kept));
        }
    }
    if secrets.is_empty() {
        findings
            .extend(callers.iter().map(|(caller, is_kept)| certificate(release, caller, "this caBundle", *is_kept)));
    }
    for (secret, is_kept) in secrets {
        let finding = certificate(release, secret, "this Secret's certificate", is_kept);
        findings.push(match some_of(callers.iter().map(|(caller, _)| caller.id()), 3) {
            callers if callers.is_empty() => finding,
            callers => finding.detail("with it", format!("the caBundle of {callers}")),
        });
    }
    findings
}

fn certificate(release: &Release<'_>, object: &Object, what: &str, is_kept: bool) -> Finding {
    let finding = Finding::warning(CheckId::CertUnstable, object.id(), format!("{what} changes with every render"));
    explained(release, finding, object, is_kept, "let cert-manager issue it, or give the chart a fixed certificate")
}

fn password(release: &Release<'_>, secret: &Object, keys: &[&str], is_kept: bool) -> Finding {
    let severity =
        if is_kept && release.installer.program == Program::Unknown { Severity::Note } else { Severity::Warning };
    let named = some_of(keys.iter().map(|key| format!("`{key}`")), 4);
    let subject = if keys.len() == 1 {
        format!("the key {named} of this Secret changes")
    } else {
        format!("the keys {named} of this Secret change")
    };
    let finding = Finding::new(severity, CheckId::SecretUnstable, secret.id(), format!("{subject} with every render"));
    explained(release, finding, secret, is_kept, "give the chart a fixed value, or a Secret of your own")
}

fn explained(release: &Release<'_>, finding: Finding, object: &Object, is_kept: bool, help: &str) -> Finding {
    let finding = finding.at(release.site(object, &["metadata", "name"]));
    match release.installer.program {
        Program::ArgoCd => finding.detail("effect", UNDER_ARGO).help(help),
        _ if is_kept => finding
            .detail("effect", UNDER_ARGO)
            .help(format!("{help}; if only Flux or Helm installs it, say so with `deployedBy`")),
        _ => finding.detail("effect", UNDER_HELM).help(help),
    }
}

/// Less those of a certificate that is reported by itself, and hashes, where only the salt is new.
fn changing_keys<'a>(object: &'a Object, twins: &[&Object], certificate_changes: bool) -> Vec<&'a str> {
    if !holds_secrets(object) || twins.is_empty() {
        return Vec::new();
    }
    let again: Vec<_> = twins.iter().map(|twin| secret::entries(twin)).collect();
    let mut entries = secret::entries(object);
    entries.retain(|key, bytes| {
        let holds = |text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
        let is_explained = (certificate_changes && holds("-----BEGIN")) || holds("$2a$");
        !is_explained && again.iter().all(|other| other.get(key) != Some(&*bytes))
    });
    entries.into_keys().collect()
}

fn holds_secrets(object: &Object) -> bool {
    object.is("", "Secret")
        && object.origin.place != Place::CrdsFolder
        && InstallPhase::of(object) != InstallPhase::NotAtInstall
        && ["data", "stringData"].iter().any(|key| object.value[key].is_object())
}

fn certificates(object: &Object) -> Vec<Certificate> {
    if object.is("", "Secret") {
        return secret::certificates(object).into_iter().flat_map(|(_, certificates)| certificates).collect();
    }
    let bundles =
        object.webhook_clients().into_iter().filter_map(|client| client["caBundle"].as_str()).map(Bundle::parse);
    bundles.flat_map(|bundle| if let Bundle::Certificates(held) = bundle { held } else { Vec::new() }).collect()
}
