//! A change that could not be read is an error. What could not be read before either, and is the same, is not.

use crate::checks::umbrella::package_unverified;
use crate::gitops::umbrella::contents::Contents;
use crate::report::{CheckId, Finding, Severity};

/// The findings about what the umbrellas' own objects lead to.
pub fn findings(old: &Contents, new: &Contents) -> Vec<Finding> {
    let earlier: Vec<_> = old.not_followed.iter().map(|finding| (finding, old.behind(&finding.object))).collect();
    let mut findings = Vec::new();
    let mut names = Vec::new();
    for finding in &new.not_followed {
        let mut finding = finding.clone();
        if finding.check == CheckId::PackageUnverified
            && let Some(behind) = new.behind(&finding.object)
        {
            let is_changed = !earlier.iter().any(|(_, was)| was.as_ref() == Some(&behind));
            weigh(&mut finding, is_changed);
            names.push(behind.0);
        }
        findings.push(finding);
    }
    for (finding, behind) in earlier {
        let Some((name, _)) = behind else { continue };
        if finding.severity != Severity::Note && !names.contains(&name) {
            let mut only_old = package_unverified::in_old_umbrella(finding);
            // After an error the controller applied nothing either, so the fix has nothing to be compared with.
            weigh(&mut only_old, finding.severity != Severity::Error);
            findings.push(only_old);
        }
    }
    findings
}

pub fn weigh(finding: &mut Finding, is_changed: bool) {
    if !is_changed {
        finding.severity = finding.severity.max(Severity::Warning);
    } else if finding.severity != Severity::Error {
        finding.severity = Severity::Error;
        finding.message += ", and it changes";
        finding.help += "; or review the change yourself, and accept it with `allow`";
    }
}
