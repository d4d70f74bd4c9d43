//! `field-conflict`: the fields that an upgrade changes, and that another field manager has set.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::managers::HELM;
use crate::k8s::{Lookup, Object, ObjectRef};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::{pattern, some_of};

/// A manager, or a field of the last one named. A single field stands on its manager's line.
static MANAGER_OR_FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)conflicts? with "([^"]+)"|(?:^- |: )(\..*)$"#));

#[derive(Default)]
pub struct Conflicts {
    managers: BTreeSet<String>,
    fields: BTreeSet<String>,
}

/// Helm's client-side updates have Helm's name, but count as another manager's.
fn is_foreign(manager: &str, own: &str) -> bool {
    ![own, HELM, "before-first-apply"].contains(&manager)
}

/// Whether anyone but the installer has set more than its status.
pub fn are_possible(live: &Object, own: &str) -> bool {
    let mut entries = live.at(&["metadata", "managedFields"]).items().iter();
    entries.any(|entry| is_foreign(entry["manager"].text(), own) && entry["subresource"] != "status")
}

impl Conflicts {
    /// From the server's refusal of an apply by the manager `own`.
    pub fn read(refusal: &str, own: &str) -> Option<Self> {
        let mut conflicts = Self::default();
        let mut manager = own;
        for found in MANAGER_OR_FIELD.captures_iter(refusal) {
            manager = found.get(1).map_or(manager, |name| name.as_str());
            if let Some(field) = found.get(2)
                && is_foreign(manager, own)
            {
                conflicts.managers.insert(manager.to_owned());
                conflicts.fields.insert(field.as_str().trim_start_matches('.').to_owned());
            }
        }
        (!conflicts.fields.is_empty()).then_some(conflicts)
    }

    /// `is_fatal` if the installer stops at a conflict, where another would overwrite the fields.
    pub fn finding(&self, id: ObjectRef, is_fatal: bool) -> Finding {
        let managers = some_of(&self.managers, 3);
        let holds_data = id.kind == "Secret" && self.fields.iter().any(|field| field.starts_with("data"));
        let severity = if is_fatal || holds_data { Severity::Error } else { Severity::Warning };
        let (message, otherwise) = match is_fatal {
            true => (
                format!("Helm will fail with a conflict over what {managers} has set"),
                ", or have it leave them out; or overwrite them with Helm's --force-conflicts",
            ),
            // A client-side upgrade deletes a field that leaves the manifest.
            false => (format!("the upgrade will overwrite what {managers} has set"), ""),
        };
        Finding::new(severity, CheckId::FieldConflict, id, message)
            .detail("fields", some_of(&self.fields, 8))
            .help(format!("give the chart the live values of those fields{otherwise}"))
    }
}
