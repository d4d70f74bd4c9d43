//! `ref-missing`: a Secret, key or namespace that is referred to and that nothing provides.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::secrets::{self, Provided, SLIPS, Secret};
use crate::checks::Release;
use crate::checks::Visibility;
use crate::k8s::Object;
use crate::k8s::references::{self, Reference, Usage};
use crate::k8s::trail::{dotted, steps};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text;

const ID: CheckId = CheckId::RefMissing;

/// What is missing, and what may have been meant.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct MissingReference {
    missing: String,
    near: Option<String>,
}

/// Secrets, and whatever makes one.
pub fn needs(object: &Object) -> Option<Visibility> {
    if object.kind() == "ClusterExternalSecret" {
        return Some(Visibility::Cluster);
    }
    let writes_secret = || references::of(object).iter().any(|reference| reference.access == Usage::Written);
    (object.kind().ends_with("Secret") || writes_secret()).then_some(Visibility::Namespace)
}

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let provided = Provided::by(release);
    let kinds: HashSet<_> = release.crds().map(|crd| (crd.resource_group(), crd.resource_kind())).collect();
    let of_our_kinds = release.existing.iter().filter(|object| kinds.contains(&(object.group(), object.kind())));
    let mut gaps = HashMap::new();
    let mut users: BTreeMap<MissingReference, Vec<(&Object, Reference<'_>)>> = BTreeMap::new();
    for object in release.objects.iter().chain(of_our_kinds) {
        for reference in references::of(object).into_iter().filter(|reference| !reference.optional) {
            let namespace = secrets::namespace_of(release, object, &reference);
            let wanted = (reference.name, reference.key, namespace, reference.access == Usage::Written);
            if let Some(gap) = gaps.entry(wanted).or_insert_with(|| gap(&provided, &reference, namespace)) {
                users.entry(gap.clone()).or_default().push((object, reference));
            }
        }
    }
    users.iter().filter_map(|(gap, users)| finding(release, gap, users)).collect()
}

fn gap(provided: &Provided<'_>, reference: &Reference<'_>, namespace: Option<&str>) -> Option<MissingReference> {
    let unknown_namespace =
        namespace.filter(|namespace| !provided.namespaces.contains(namespace)).map(|namespace| MissingReference {
            missing: format!("the namespace `{namespace}`"),
            near: text::nearest(namespace, provided.namespaces.iter().copied()).map(|near| format!("`{near}`")),
        });
    if reference.access == Usage::Written {
        return unknown_namespace;
    }
    let name = reference.name;
    let named: Vec<&Secret<'_>> = provided.named(name).filter(|secret| secret.may_be_in(namespace)).collect();
    if !named.is_empty() {
        return missing_key(&named, reference);
    }
    if provided.made_at_run_time.contains(name) {
        return None;
    }
    let (here, elsewhere): (Vec<&Secret<'_>>, Vec<&Secret<'_>>) =
        provided.resembling(name).partition(|secret| secret.may_be_in(namespace));
    let near = nearest_secret(name, &here).or_else(|| nearest_secret(name, &elsewhere));
    let near = near.map(|secret| match secret.namespace.filter(|_| !secret.may_be_in(namespace)) {
        Some(other) => format!("`{}` in the namespace `{other}`", secret.name),
        None if secret.keys.is_none() && !secret.source.is("", "Secret") => {
            format!("`{}`, which {} writes", secret.name, secret.source.id())
        }
        None => format!("`{}`", secret.name),
    });
    let place = namespace.map(|namespace| format!(" in the namespace `{namespace}`")).unwrap_or_default();
    match unknown_namespace {
        Some(gap) if gap.near.is_some() && near.is_none() => Some(gap),
        _ => Some(MissingReference { missing: format!("the Secret `{name}`{place}"), near }),
    }
}

fn nearest_secret<'s, 'a>(name: &str, secrets: &[&'s Secret<'a>]) -> Option<&'s Secret<'a>> {
    let near = text::nearest(name, secrets.iter().map(|secret| secret.name))
        .filter(|near| strsim::damerau_levenshtein(name, near) <= SLIPS)?;
    secrets.iter().copied().find(|secret| secret.name == near)
}

fn missing_key(secrets: &[&Secret<'_>], reference: &Reference<'_>) -> Option<MissingReference> {
    let key = reference.key?;
    let keys = secrets.iter().map(|secret| secret.keys.as_deref()).collect::<Option<Vec<_>>>()?.concat();
    (!keys.contains(&key)).then(|| MissingReference {
        missing: format!("the key `{key}` of the Secret `{}`", reference.name),
        near: text::nearest(key, keys).map(|near| format!("`{near}`")),
    })
}

/// One finding for all that want the same thing, since one remedy serves them all.
fn finding(release: &Release<'_>, gap: &MissingReference, users: &[(&Object, Reference<'_>)]) -> Option<Finding> {
    let (object, reference) = users.first()?;
    let mut message = format!("nothing provides {}", gap.missing);
    let (severity, help) = match &gap.near {
        Some(near) => {
            message = format!("{message}, but there is {near}");
            (Severity::Warning, format!("did you mean {near}?"))
        }
        None => (
            Severity::Note,
            "create it before the install; if the cluster has it, say so with --existing or `existingSecrets`"
                .to_owned(),
        ),
    };
    let finding = Finding::new(severity, ID, object.id(), message)
        .detail("field", dotted(&reference.path))
        .help(help)
        .at(release.locate(object, &steps(&reference.path)));
    let mut others: Vec<_> = users.iter().map(|(user, _)| user.id()).filter(|id| *id != object.id()).collect();
    others.dedup();
    Some(finding.also(others, 3))
}
