//! `duplicate-key`: a key that is written twice in one map.

use crate::checks::Release;
use crate::k8s::Object;
use crate::k8s::trail::{dotted, steps};
use crate::report::{CheckId, Finding};

const ID: CheckId = CheckId::DuplicateKey;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    release.objects.iter().filter_map(|object| check_object(release, object)).collect()
}

fn check_object(release: &Release<'_>, object: &Object) -> Option<Finding> {
    let worst = object.duplicate_keys.iter().min_by_key(|duplicate| !duplicate.differs)?;
    let outcome = match worst.differs {
        true => "and its first value is lost",
        false => "which Kustomize and Flux's post-renderers refuse",
    };
    let mut site = release.site(object, &steps(&worst.path));
    if let Some(start) = object.origin.line {
        site.location.line = Some(start + worst.line - 1);
    }
    let finding = Finding::warning(ID, object.id(), format!("{} is written twice, {outcome}", dotted(&worst.path)))
        .edit("write the key once; Helm keeps the last value and merges nothing")
        .at(site);
    let others = object.duplicate_keys.iter().filter(|other| other.path != worst.path);
    Some(finding.also(others.map(|other| dotted(&other.path)), 4))
}
