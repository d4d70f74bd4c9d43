//! What stops plain Helm before it changes anything: values that the keeper refuses, and kinds that nothing defines.

use std::collections::BTreeMap;

use super::Survey;
use crate::checks::without_crd;
use crate::k8s::{Lookup, Object, ObjectRef};
use crate::package::keeper::Keepers;
use crate::report::{CheckId, Finding};
use crate::util::text::{count, some_of, word};

pub fn findings(survey: &Survey<'_>) -> Vec<Finding> {
    refused_values(survey).into_iter().chain(unserved_kinds(survey)).collect()
}

fn refused_values(survey: &Survey<'_>) -> Option<Finding> {
    let subject = survey.subject;
    let reused = survey.reused_values();
    let values = reused.unwrap_or(&subject.values);
    let keepers = Keepers::of(&subject.chart, values);
    let keeper = keepers.own()?;
    if !survey.is_move {
        return None;
    }
    let home = &keeper.data.wrapper.as_ref()?.key;
    let misplaced = values.entries().map(|(key, _)| key).filter(|key| keepers.refuse_value(key, values));
    let misplaced = misplaced.map(|key| format!("move `{key}` to `{home}.{key}`"));
    let tags = keepers.refused_tags(values).into_iter().map(|tag| format!("move `{home}.tags.{tag}` to `tags.{tag}`"));
    let edits: Vec<String> = misplaced.chain(tags).collect();
    if edits.is_empty() {
        return None;
    }
    let message = format!("the CRD keeper will stop this release over {}", count(edits.len(), "value"));
    let finding = Finding::error(CheckId::ValuesIgnored, ObjectRef::other("Release", &subject.options.name), message);
    let listed = some_of(&edits, 12);
    if reused.is_none() {
        return Some(finding.help(listed));
    }
    let helm = &subject.commands.helm;
    let name = word(&subject.options.name);
    let namespace = word(&subject.options.namespace);
    let help = format!(
        "save them with `{helm} get values {name} -n {namespace} -o yaml > values.yaml`, {listed}, and upgrade with \
         `--reset-values -f values.yaml`"
    );
    Some(finding.detail("from", "the live release, whose values Helm reuses if it is given none").help(help))
}

/// A hook may get its CRD from an earlier hook, so hooks are left out.
fn unserved_kinds(survey: &Survey<'_>) -> Vec<Finding> {
    let subject = survey.subject;
    let resources = without_crd(&subject.objects, &[]).into_iter().filter(|object| !object.is_hook());
    let by_kind: BTreeMap<(&str, &str), &Object> = resources.map(|it| ((it.api_version(), it.kind()), it)).collect();
    let unserved = |((api, kind), object): ((&str, &str), &Object)| {
        let message = format!("the cluster does not serve {kind} in {api}, and the release has no CRD for it");
        let finding = Finding::error(CheckId::CrdRace, object.id(), message)
            .detail("so", "Helm stops with `no matches for kind`")
            .help("first install what defines that kind, or turn this object off with the chart's values");
        matches!(subject.cluster.discover(api, kind), Ok(None)).then_some(finding)
    };
    by_kind.into_iter().filter_map(unserved).collect()
}
