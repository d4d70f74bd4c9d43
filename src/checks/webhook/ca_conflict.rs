//! `webhook-ca-conflict`: the release renders a `caBundle` that something else then overwrites.

use crate::checks::chain::{Bundle, CallerKind, Chain, Injection};
use crate::k8s::Place;
use crate::report::{CheckId, Finding};

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    judge(chain).into_iter().collect()
}

fn judge(chain: &Chain<'_>) -> Option<Finding> {
    let (caller, trust) = (&chain.caller, &chain.trust);
    // An upgrade creates a hook anew, and passes over crds/.
    let is_upgraded = !caller.object.is_hook() && caller.object.origin.place != Place::CrdsFolder;
    // An absent caBundle and an empty one are one caller.
    let mut clients = caller.webhooks.iter().map(|(_, webhook)| &webhook["clientConfig"]).chain([caller.client]);
    if !is_upgraded || !clients.any(|client| client["caBundle"].is_string()) {
        return None;
    }
    let writer = match (&trust.bundle, &trust.injection) {
        // `webhook-ca-invalid` has these.
        (Bundle::NotBase64, _) => return None,
        (Bundle::NoCertificate, _) if caller.role == CallerKind::Conversion => return None,
        // A real CA stays, unless one that is made at run time takes its place.
        (Bundle::Certificates(_), _) if trust.certificate().is_none() => return None,
        (_, Some(Injection::Platform { .. })) => "the cluster".to_owned(),
        (_, Some(_)) => "cert-manager".to_owned(),
        (_, None) => trust.manager()?.id().to_string(),
    };
    if chain.cluster.release.reads_cluster(caller.object) {
        return None;
    }
    let effect = match chain.cluster.release.installer.is_flux() {
        true => "an upgrade with server-side apply wipes the CA, and calls fail until it is written again",
        false => "`helm upgrade` on Helm 4 fails with a conflict over that field",
    };
    let message = format!("the release renders a caBundle that {writer} will overwrite");
    let finding = Finding::warning(CheckId::WebhookCaConflict, caller.object.id(), message);
    Some(
        finding
            .at(caller.locate(chain.cluster, &["caBundle"]))
            .detail("effect", effect)
            .edit("leave the key caBundle out"),
    )
}
