//! `crd-too-large`: a CRD that client-side apply, or etcd, cannot hold.

use rayon::prelude::*;

use super::kilobytes;
use crate::checks::{Installer, Release};
use crate::crd::{ANNOTATION_BYTES, ARGO_SYNC_OPTIONS, Crd};
use crate::report::{CheckId, Finding};

const ID: CheckId = CheckId::CrdTooLarge;

/// etcd's default `--max-request-bytes`.
const ETCD_BYTES: usize = 1_572_864;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let crds: Vec<Crd<'_>> = release.crds().collect();
    let located = |crd| Some(judge(crd, release)?.at(release.locate(&crd, &["metadata", "name"])));
    crds.into_par_iter().filter_map(located).collect()
}

fn judge(crd: Crd<'_>, release: &Release<'_>) -> Option<Finding> {
    let size = crd.json_size();
    let is_client_side = release.installer.is_client_side;
    let sized = |finding: Finding, limit| {
        finding.detail("size", format!("{} as JSON", kilobytes(size))).detail("limit", kilobytes(limit))
    };
    if size > ETCD_BYTES {
        let finding = Finding::error(ID, crd.id(), "this CRD is larger than etcd stores by default")
            .edit("drop versions that are no longer served, or generate the CRD without descriptions");
        return Some(sized(finding, ETCD_BYTES));
    }
    if size <= ANNOTATION_BYTES || is_client_side == Some(false) || Installer::avoids_client_side_apply(&crd) {
        return None;
    }
    if is_client_side == Some(true) {
        let message = "this CRD is too large for client-side apply, which this Application uses";
        let help = "add `ServerSideApply=true` to the Application's `syncPolicy.syncOptions`";
        return Some(sized(Finding::error(ID, crd.id(), message).help(help), ANNOTATION_BYTES));
    }
    let fault = "too large for client-side apply, which kubectl and Argo CD use by default";
    let outside = "set `ServerSideApply=true` on the Application, or pass --server-side to kubectl; \
                   if only Flux or Helm installs it, say so with `deployedBy`";
    let edit = format!("annotate it `{ARGO_SYNC_OPTIONS}: ServerSideApply=true`, or {outside}");
    let finding = Finding::warning(ID, crd.id(), format!("this CRD is {fault}"))
        .cause(format!("these CRDs are {fault}"))
        .edit_or(edit, outside);
    Some(sized(finding, ANNOTATION_BYTES))
}
