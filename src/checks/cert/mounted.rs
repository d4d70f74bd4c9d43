//! `cert-not-mounted`: the pod that answers is not given the certificate.

use crate::checks::chain::secret::{self, CA_CERT, TLS_CERT, TLS_KEY};
use crate::checks::chain::{CertificateSource, Chain, Serving, Workload, issuance};
use crate::k8s::{Lookup, pod};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;

const CHECK: CheckId = CheckId::CertNotMounted;

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    let Some(serving) = &chain.serving else { return Vec::new() };
    let judge = |workload| match Workload::mounts_secret(workload, serving.secret) {
        true => wrong_keys(chain, serving, workload),
        false => unmounted(chain, serving, workload),
    };
    chain.servers().into_iter().filter_map(|server| judge(server.workload)).collect()
}

fn unmounted<'a>(chain: &Chain<'a>, serving: &Serving<'a>, workload: &Workload<'a>) -> Option<Finding> {
    let (cluster, host) = (chain.cluster, chain.route.as_ref()?.called.host());
    let mounted: Vec<&str> = workload.mounts.iter().map(|mount| mount.secret).collect();
    let has_its_own = mounted
        .iter()
        .any(|name| cluster.certificate_for(workload.namespace, name).is_some_and(|it| issuance::covers(it, &host)));
    if has_its_own || cluster.fetches(workload, workload.namespace, serving.secret) {
        return None;
    }
    let writes_it = matches!(serving.source, CertificateSource::Written(writer) if std::ptr::eq(writer, workload));
    let may_have_another_way =
        writes_it || pod::mounted_volumes(workload.object).any(|volume| volume["csi"].is_object());
    let severity = if serving.is_certain && !may_have_another_way { Severity::Error } else { Severity::Warning };
    let volumes = workload.pod["spec"]["volumes"].items();
    let idle_volume = volumes.iter().find(|volume| volume["secret"]["secretName"] == serving.secret);
    let mut mounts = workload.object.containers().flat_map(|container| container["volumeMounts"].items());
    let has_idle_mount = mounts.any(|mount| !volumes.iter().any(|volume| volume["name"] == mount["name"]));
    // A server that makes its certificate has it already, unless half a mount shows that it reads it back.
    if writes_it && idle_volume.is_none() && !has_idle_mount {
        return None;
    }
    let help = match idle_volume {
        Some(volume) => format!("add a volumeMount for the volume `{}`", volume["name"].text()),
        None => format!("mount Secret {} where the server looks for its certificate", serving.secret),
    };
    let message = format!("{} does not mount the Secret that holds this webhook's certificate", workload.id());
    let finding = chain
        .finding_at(severity, CHECK, message, workload.locate(cluster, &["spec", "volumes"]))
        .detail("needs", chain.describe_serving())
        .detail("mounts", if mounted.is_empty() { "no Secret".to_owned() } else { some_of(mounted, 4) });
    Some(finding.edit(help))
}

/// A volume that picks keys may pick one that the Secret lacks, or leave out the certificate.
fn wrong_keys(chain: &Chain<'_>, serving: &Serving<'_>, workload: &Workload<'_>) -> Option<Finding> {
    let (entry, held): (_, Vec<&str>) = match &serving.source {
        CertificateSource::Stored(object, identity) => (identity.entry, secret::entries(object).into_keys().collect()),
        CertificateSource::Issued(it)
            if ["keystores", "additionalOutputFormats"].iter().all(|key| it.spec()[key].is_null()) =>
        {
            (TLS_CERT, vec![CA_CERT, TLS_CERT, TLS_KEY])
        }
        _ => return None,
    };
    let mounts: Vec<_> = workload.mounts.iter().filter(|mount| mount.secret == serving.secret).collect();
    let absent = mounts.iter().filter(|it| !it.optional).flat_map(|it| &it.keys).find(|key| !held.contains(key));
    let is_left_out =
        |key: &&str| held.contains(key) && mounts.iter().all(|it| !it.keys.is_empty() && !it.keys.contains(key));
    let message = match (absent, [entry, TLS_KEY].into_iter().find(is_left_out)) {
        (Some(key), _) => {
            format!("{} cannot start: it mounts the key {key}, which Secret {} lacks", workload.id(), serving.secret)
        }
        (_, Some(key)) => format!("{} mounts Secret {} without its {key}", workload.id(), serving.secret),
        _ => return None,
    };
    let finding =
        chain.finding_at(Severity::Error, CHECK, message, workload.locate(chain.cluster, &["spec", "volumes"]));
    Some(
        finding.detail("has", some_of(held, 6)).edit("correct the volume's `items`, or remove them to mount every key"),
    )
}
