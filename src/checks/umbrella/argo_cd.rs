//! The checks of a release speak of Helm. Argo CD runs only `helm template`, and applies the result itself.

use crate::argocd::Application;
use crate::crd::{ARGO_SYNC_OPTIONS, CLIENT_SIDE_APPLY_BYTES, Crd};
use crate::deployment::{Controller, Deployment};
use crate::kube::Object;
use crate::report::{CheckId, Finding, Location, Severity};

/// Leaves out or restates the findings that rest on what Helm does.
pub fn adjust(findings: &mut Vec<Finding>, deployment: &Deployment<'_>) {
    if deployment.controller.makes_a_release() {
        return;
    }
    without_helm(findings);
    let Controller::ArgoCd { is_client_side } = deployment.controller else {
        findings.retain(|finding| !matches!(finding.check, CheckId::ReleaseTooLarge | CheckId::CrdUnprotected));
        return;
    };
    findings.retain(|finding| match finding.check {
        // It stores no release, applies CRDs first, and deletes none with an Application.
        CheckId::ReleaseTooLarge | CheckId::CrdRace | CheckId::CrdUnprotected => false,
        // The error is etcd's limit.
        CheckId::CrdTooLarge => is_client_side || finding.severity == Severity::Error,
        _ => true,
    });
    for finding in findings {
        if finding.check == CheckId::CrdTooLarge && finding.severity == Severity::Warning {
            finding.severity = Severity::Error;
            finding.message = "this CRD is too large for client-side apply, which this Application uses".to_owned();
            finding.help = "add `ServerSideApply=true` to the Application's `syncPolicy.syncOptions`".to_owned();
        } else if finding.check == CheckId::CrdDuplicate {
            finding.severity = Severity::Warning;
            finding.message = "the chart has this CRD more than once, and Argo CD applies only the last".to_owned();
        }
    }
}

/// Client-side apply copies an object of any kind into an annotation, whose size is limited.
pub fn too_large(object: &Object, applier: &Object) -> Option<Finding> {
    let mut options = object.annotation(ARGO_SYNC_OPTIONS).unwrap_or_default().split(',').map(str::trim);
    if !Application::new(applier)?.is_client_side()
        || options.any(|it| matches!(it, "ServerSideApply=true" | "Replace=true"))
    {
        return None;
    }
    let size = object.value.to_string().len();
    let check = if Crd::new(object).is_some() { CheckId::CrdTooLarge } else { CheckId::ObjectInvalid };
    (size > CLIENT_SIDE_APPLY_BYTES).then(|| {
        Finding::error(check, object.id(), "this object is too large for client-side apply, which its Application uses")
            .detail("size", format!("{size} bytes as JSON, of at most {CLIENT_SIDE_APPLY_BYTES}"))
            .help("add `ServerSideApply=true` to the Application's `syncPolicy.syncOptions`")
            .at(Location::file(&object.origin.file))
    })
}

/// Restates the findings about an upgrade for objects that a controller applies and prunes itself.
pub fn without_helm(findings: &mut Vec<Finding>) {
    findings.retain(|finding| {
        !matches!(finding.check, CheckId::UpgradeOwnership | CheckId::UpgradeStaleCrd | CheckId::CrdMoved)
    });
    for finding in findings.iter_mut().filter(|finding| finding.check == CheckId::UpgradeDeletes) {
        finding.details.retain(|detail| detail.label != "run");
        finding.help = "this happens if the controller prunes: keep the object, or back its data up first".to_owned();
    }
}
