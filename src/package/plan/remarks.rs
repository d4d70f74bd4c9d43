//! What a maintainer should hear when a plan changes the package.

use std::collections::BTreeMap;

use serde_json::Value;

use super::selection::{Reason, Selection};
use crate::crd::extract;
use crate::k8s::{Lookup, Place};
use crate::package::CrdConfig;
use crate::util::context::Context;
use crate::util::text::{count, some_of};

#[derive(Debug, Default)]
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
pub(super) fn remark_on(selection: &Selection<'_>, service: Option<&Value>, remarks: &mut Remarks) {
    let all = selection.copied.values().chain(selection.staying.iter().map(|(crd, _)| crd));
    remarks.warnings.extend(all.filter_map(|crd| extract::v1beta1_warning(*crd)));
    let placeholders = selection.copied.values().filter(|crd| crd.has_placeholder_conversion()).count();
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
pub(super) fn why_they_stay(selection: &Selection<'_>, config: &CrdConfig) -> Vec<String> {
    let mut by_reason: BTreeMap<(&str, bool), Vec<&str>> = BTreeMap::new();
    for (crd, why) in &selection.staying {
        let is_file = crd.origin.place != Place::Template;
        let reason = match why {
            Reason::OwnFile => "they are in the chart's own crds/",
            Reason::OtherPackage => "their chart is a package, with its own keeper",
            Reason::SharedApi => "clusters share their API. To move them too, list them in `crds.include`",
            Reason::NotStripped if is_file => "they are in upstream's own crds/",
            Reason::NotStripped => "`crds.disable` does not turn them off. To move them, set `crds.strip: true`",
            Reason::FolderIsRead => "a template reads the crds/ that they are in",
            Reason::OptionalFile | Reason::OptionalTemplate => "their subchart can be turned off",
            Reason::GeneratedCa => "each render generates their CA",
            Reason::RenderOnlyValue => "they hold a value of `renderOnly`",
        };
        let is_left = *why == Reason::OtherPackage || crd.is_shared_api();
        let is_upgraded = config.keeper && !is_left && (is_file || why.is_rendered_by_keeper());
        by_reason.entry((reason, is_upgraded)).or_default().push(crd.name());
    }
    let line = |((reason, is_upgraded), names)| {
        let upgraded = if is_upgraded { ". The keeper upgrades them from there" } else { "" };
        format!("these CRDs stay in place ({}), because {reason}{upgraded}", some_of::<&str>(names, 3))
    };
    by_reason.into_iter().map(line).collect()
}
