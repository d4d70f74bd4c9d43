//! A package that was rendered with stand-ins for its secret values is not at fault for what they cause.

use super::{UmbrellaPackage, package_unverified};
use crate::gitops::declared::{STAND_IN, keys_with_stand_ins};
use crate::k8s::Object;
use crate::report::{CheckId, Finding, Severity};

/// Puts one finding in place of all that a stand-in can explain. `why` says what the stand-ins are for. True if
/// there were none.
pub fn account_for(findings: &mut Vec<Finding>, package: &UmbrellaPackage<'_>, objects: &[Object], why: &str) -> bool {
    let explained = findings.extract_if(.., |it| it.severity != Severity::Note && is_explained(it, objects));
    let explained: Vec<String> = explained.map(|it| format!("{} of {}", it.check, it.object)).collect();
    findings.push(package_unverified::with_stand_ins(package, why, &explained));
    explained.is_empty()
}

fn is_explained(finding: &Finding, objects: &[Object]) -> bool {
    let details: String = finding.details.iter().map(|detail| format!(" {}", detail.text)).collect();
    let text = format!("{} {}{details}", finding.object, finding.message);
    if text.contains(STAND_IN) {
        return true;
    }
    // A schema names the field, and not its value.
    let is_subject = |object: &&Object| object.kind() == finding.object.kind && object.name() == finding.object.name;
    matches!(finding.check, CheckId::ObjectInvalid | CheckId::CrInvalid)
        && objects.iter().filter(is_subject).any(|object| names_a_stand_in(&text, &object.value))
}

/// Whether the text names a key under which the value has a stand-in.
pub fn names_a_stand_in(text: &str, value: &serde_json::Value) -> bool {
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).collect();
    let is_named = |key: &&str| words.contains(key) || (key.contains(['.', '/']) && text.contains(*key));
    keys_with_stand_ins(value).iter().any(is_named)
}
