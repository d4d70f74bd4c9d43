//! `cert-unstable`: a certificate differs from one render to the next.

use crate::checks::Release;
use crate::checks::chain::x509::Certificate;
use crate::checks::chain::{Bundle, secret};
use crate::kube::{Object, Place};
use crate::report::{CheckId, Finding};
use crate::text::some_of;

const CHECK: CheckId = CheckId::CertUnstable;

/// Whether a template rendered a certificate, so that a second render could differ.
pub fn renders_certificates(objects: &[Object]) -> bool {
    objects.iter().any(|object| !certificates(object).is_empty())
}

pub fn check(release: &Release<'_>, rendered_again: &[Object]) -> Vec<Finding> {
    let changes = |object: &&Object| {
        let first = certificates(object);
        let is_twin = |other: &&Object| other.id() == object.id();
        !first.is_empty() && !rendered_again.iter().filter(is_twin).any(|twin| certificates(twin) == first)
    };
    let (secrets, callers): (Vec<&Object>, Vec<&Object>) =
        release.objects.iter().filter(changes).partition(|it| it.kind() == "Secret");
    let finding = |object: &Object, what: &str| {
        Finding::warning(CHECK, object.id(), format!("{what} changes with every render"))
            .at(release.site(object, &["metadata", "name"]))
            .detail("effect", "under Argo CD, which cannot `lookup`, it is never in sync, and each sync replaces it")
            .help("let cert-manager issue it, or give the chart a fixed certificate")
    };
    if secrets.is_empty() {
        return callers.into_iter().map(|caller| finding(caller, "this caBundle")).collect();
    }
    let with_callers = |finding: Finding| match callers.is_empty() {
        true => finding,
        false => finding.detail("with it", format!("the caBundle of {}", some_of(callers.iter().map(|it| it.id()), 3))),
    };
    secrets.into_iter().map(|secret| with_callers(finding(secret, "this Secret's certificate"))).collect()
}

fn certificates(object: &Object) -> Vec<Certificate> {
    if object.origin.place == Place::CrdsFolder {
        return Vec::new();
    }
    if object.is("", "Secret") {
        return secret::certificates(object).into_iter().flat_map(|(_, certificates)| certificates).collect();
    }
    let bundles =
        object.webhook_clients().into_iter().filter_map(|client| client["caBundle"].as_str()).map(Bundle::parse);
    bundles.flat_map(|bundle| if let Bundle::Certificates(held) = bundle { held } else { Vec::new() }).collect()
}
