//! What a maintainer should hear when a plan changes the package.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::context::Context;
use crate::crd::Crd;
use crate::crd::extract::{self, CrdsByName};
use crate::crd::strip::Edits;
use crate::kube::{Lookup, Place};
use crate::package::CrdConfig;
use crate::text::{count, some_of};

#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Remarks {
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Remarks {
    pub fn say(&self, context: &Context) {
        self.notes.iter().for_each(|note| context.note(note));
        self.warnings.iter().for_each(|warning| context.warn(warning));
    }
}

/// `service` is what a placeholder conversion webhook is pointed at.
pub fn remark_on(moving: &CrdsByName<'_>, staying: &[Crd<'_>], service: Option<&Value>, remarks: &mut Remarks) {
    remarks.warnings.extend(moving.values().chain(staying).filter_map(|crd| extract::v1beta1_warning(*crd)));
    let placeholders = moving.values().filter(|crd| crd.has_placeholder_conversion()).count();
    match service {
        _ if placeholders == 0 => {}
        Some(service) => remarks.notes.push(format!(
            "pointed the placeholder conversion webhook of {} at the Service {}",
            count(placeholders, "CRD"),
            service["name"].text()
        )),
        None => remarks.warnings.push(format!(
            "the conversion webhook of {} is a placeholder, and the chart has no webhook Service, or several; name one with `crds.conversion.service`",
            count(placeholders, "CRD")
        )),
    }
}

/// One line for each reason.
pub fn why_they_stay(staying: &[Crd<'_>], config: &CrdConfig, edits: &Edits) -> Vec<String> {
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for crd in staying {
        let reason = if config.leaves_shared(*crd) {
            "clusters share their API. To move them too, list them in `crds.include`"
        } else if edits.get(&crd.origin.file).is_some_and(|edit| edit.protected.contains_key(crd.name())) {
            "each render generates their CA. They now have `keep` and Argo CD's `Prune=false`"
        } else if crd.origin.file.starts_with("crds/") {
            "they are the package's own files in crds/"
        } else if config.strips() {
            "stripping them would change other objects"
        } else if crd.origin.place == Place::CrdsFolder {
            "they are in upstream's own crds/. To move them, set `crds.strip: true`"
        } else {
            "`crds.disable` does not turn them off. To move them, set `crds.strip: true`"
        };
        by_reason.entry(reason).or_default().push(crd.name());
    }
    let line = |(reason, names)| format!("these CRDs stay in place ({}), because {reason}", some_of::<&str>(names, 3));
    by_reason.into_iter().map(line).collect()
}
