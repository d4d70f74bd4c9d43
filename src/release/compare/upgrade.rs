//! The plan of one upgrade, with what is needed to put it into words.

use super::CompareOptions;
use crate::checks::Release;
use crate::k8s::ObjectRef;
use crate::release::model::{Before, Step, plan};
use crate::util::text::word;

/// The label of a detail that holds a command to run before the upgrade.
pub const RUN: &str = "run";

pub struct Upgrade<'a> {
    pub old: &'a Release<'a>,
    pub new: &'a Release<'a>,
    pub before: Before<'a>,
    pub steps: Vec<Step<'a>>,
    kubectl: &'a str,
}

impl<'a> Upgrade<'a> {
    pub fn new(old: &'a Release<'a>, new: &'a Release<'a>, options: &CompareOptions<'a>) -> Self {
        let before = match options.cluster {
            Some(ask) => Before::Live(Some(old), ask),
            None => Before::Release(old),
        };
        let steps = plan(new, before, new.installer);
        Self { old, new, before, steps, kubectl: options.kubectl.unwrap_or("kubectl") }
    }

    /// `kubectl VERB KIND/NAME`, and then `arguments`, which need no quoting or have it already.
    pub fn kubectl(&self, verb: &str, id: &ObjectRef, arguments: &str) -> String {
        let dot = if id.group.is_empty() { "" } else { "." };
        let object = word(&format!("{}{dot}{}/{}", id.kind.to_lowercase(), id.group, id.name));
        let namespace = id.namespace.as_deref().map(|name| format!(" -n {}", word(name))).unwrap_or_default();
        format!("{} {verb} {object}{namespace} {arguments}", self.kubectl).trim_end().to_owned()
    }
}
