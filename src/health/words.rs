//! The conventions: what operators call their conditions, reasons, phases and fields.
//!
//! Argo CD's Lua has no `string` library, so a script can only compare whole words. The lists are for words that
//! first appear at run time; a word that a CRD or a saved object shows beforehand is judged by its parts too.

use super::Health;

/// What a condition says when its status is True.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meaning {
    /// The object as a whole works. False is a failure.
    Ready,
    /// One part of the work has succeeded. False is a failure, and has the more telling message.
    Working,
    /// The work is over. False only means "not yet".
    Finished,
    Trouble,
    Busy,
    Paused,
}

#[rustfmt::skip]
pub const CONDITIONS: [(Meaning, &[&str]); 6] = [
    (Meaning::Ready, &["Ready", "Healthy", "Available"]),
    (Meaning::Working, &[
        "Synced", "SecretSynced", "Reconciled", "ReconcileSuccess", "Succeeded", "Valid", "Accepted", "Programmed",
        "ResolvedRefs", "Established", "Installed", "Deployed", "Released", "ResourcesUpToDate", "LastAsyncOperation",
        "ACK.ResourceSynced",
    ]),
    (Meaning::Finished, &["Complete", "Completed"]),
    (Meaning::Trouble, &[
        "Degraded", "Stalled", "Failed", "Failure", "Error", "ErrorOccurred", "ReconcileError", "Invalid", "InvalidSpec",
        "InvalidRequest", "Denied", "NotReady", "Unhealthy", "Fallback", "ReplicaFailure", "ACK.Terminal",
    ]),
    (Meaning::Busy, &["Reconciling", "Progressing", "Issuing", "Terminating"]),
    (Meaning::Paused, &["Paused", "Suspended"]),
];

/// Conditions that have no status are there only while they are true.
pub const BARE_TROUBLE: &[&str] =
    &["ComparisonError", "InvalidSpecError", "SyncError", "DeletionError", "UnknownError"];

/// Reasons for which a False condition means "not yet". Any other is a failure.
#[rustfmt::skip]
pub const WAITING_REASONS: &[&str] = &[
    "Creating", "Pending", "Progressing", "InProgress", "Reconciling", "Initializing", "Provisioning", "Starting",
    "Updating", "Upgrading", "Deleting", "Waiting", "Issuing", "DoesNotExist", "DependencyNotReady", PAUSED_REASON,
];

pub const PAUSED_REASON: &str = "ReconcilePaused";

/// Reasons that make a failure of a condition of any type.
pub const FAILED_REASONS: &[&str] = &[
    "Failed",
    "Error",
    "JobFailed",
    "ReconcileError",
    "ReconcileFailed",
    "ReconciliationFailed",
    "ProgressDeadlineExceeded",
];

/// Reasons with which `Progressing` stays True after the work is done.
pub const SETTLED_REASONS: &[&str] = &["NewReplicaSetAvailable", "Succeeded"];

#[rustfmt::skip]
pub const PHASES: [(Health, &[&str]); 3] = [
    (Health::Healthy, &[
        "Ready", "Running", "Active", "Available", "Healthy", "Succeeded", "Success", "Successful", "Completed", "Synced",
        "Deployed", "Installed", "Provisioned", "Created", "Bound", "Valid", "Green",
    ]),
    (Health::Degraded, &[
        "Failed", "Failure", "Error", "Degraded", "Invalid", "Unhealthy", "Unavailable", "Stalled", "Red", "Health_Err",
        "Health_Warn",
    ]),
    (Health::Suspended, &["Paused", "Suspended"]),
];

const GOOD_PARTS: &str = "ready healthy available synced synchronized reconciled succeeded success successful valid \
    established accepted programmed installed deployed applied configured compliant";
const MORE_GOOD_PHASES: &str =
    "complete processed enabled ok online operational reconciled established accepted applied";
const BAD_PARTS: &str = "failed failure failing fail error errors errored err degraded invalid unhealthy unavailable \
    stalled denied rejected expired lost broken aborted canceled cancelled unreachable red";
const NEGATIONS: &str = "no not non without partially";
const PAUSED_PARTS: &str = "paused suspended cordoned stopped hibernated disabled";

fn has(list: &str, part: &str) -> bool {
    list.split_whitespace().any(|word| word == part)
}

/// The lower-case words of `PartiallyFailed`, `NOT_READY` or `example.com/app-ready`.
fn parts(name: &str) -> Vec<String> {
    let name = name.rsplit('/').next().unwrap_or(name);
    let mut spaced = String::new();
    let chars: Vec<char> = name.chars().collect();
    for (index, c) in chars.iter().enumerate() {
        let after_lower = index > 0 && chars[index - 1].is_lowercase();
        if c.is_uppercase() && (after_lower || chars.get(index + 1).is_some_and(|next| next.is_lowercase())) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// What a condition of this type means, if its name tells.
pub fn condition_meaning(name: &str) -> Option<Meaning> {
    if let Some((meaning, _)) = CONDITIONS.iter().find(|(_, names)| names.contains(&name)) {
        return Some(*meaning);
    }
    let parts = parts(name);
    let (first, last) = (parts.first()?, parts.last()?);
    let negated = parts.iter().any(|part| has(NEGATIONS, part));
    if has(BAD_PARTS, last) || has(BAD_PARTS, first) {
        Some(if negated && first != "partially" { Meaning::Working } else { Meaning::Trouble })
    } else if has(GOOD_PARTS, last) {
        Some(if negated { Meaning::Trouble } else { Meaning::Working })
    } else {
        None
    }
}

/// Whether a condition's reason says that something went wrong.
pub fn is_failure(reason: &str) -> bool {
    let parts = parts(reason);
    parts.iter().any(|part| has(BAD_PARTS, part)) && !parts.iter().any(|part| has("no without", part))
}

/// What a phase means, if its name tells; most that do not are steps on the way.
pub fn phase_meaning(phase: &str) -> Option<Health> {
    let listed = PHASES.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(phase)));
    let parts = parts(phase);
    match parts.as_slice() {
        _ if listed.is_some() => listed.map(|(health, _)| *health),
        _ if is_failure(phase) => Some(Health::Degraded),
        [not, good] if not == "not" && has(GOOD_PARTS, good) => Some(Health::Degraded),
        [only] if has(PAUSED_PARTS, only) => Some(Health::Suspended),
        [only] if has(MORE_GOOD_PHASES, only) => Some(Health::Healthy),
        _ => None,
    }
}

/// In a kind that runs to completion, these are steps on the way.
pub fn is_step(phase: &str, phases: &[String]) -> bool {
    let is = |list: &str, phase: &str| has(list, &phase.to_lowercase());
    is("running active accepted created", phase)
        && phases.iter().any(|phase| is("succeeded successful completed complete ready", phase))
}

/// What a boolean field of the status means when it is true, and when it is false.
pub fn flag_meaning(name: &str) -> (Option<Health>, Option<Health>) {
    match name {
        "valid" | "healthy" | "accepted" | "pass" => (Some(Health::Healthy), Some(Health::Degraded)),
        "ready" | "readyToUse" | "available" | "synced" | "created" | "enforced" | "mounted" | "succeeded" => {
            (Some(Health::Healthy), Some(Health::Progressing))
        }
        "failed" | "error" | "degraded" | "stalled" | "abort" => (Some(Health::Degraded), None),
        "paused" | "suspended" => (Some(Health::Suspended), None),
        _ => (None, None),
    }
}

/// Fields of the status that are empty, or zero, unless something is wrong.
pub fn is_error_field(name: &str) -> bool {
    has(
        "error errors errorMessage errorSummary errorDescription errMsg lastError reconcileError syncError \
         failureMessage failureReason validationError validationErrors",
        name,
    )
}

/// Fields of the status that hold the phase of the object as a whole.
pub fn is_phase_field(name: &str) -> bool {
    has("phase state status health healthStatus currentState currentStatus overallStatus", name)
}

/// Fields that hold the phase of something, such as `kibanaAssociationStatus`.
pub fn is_partial_phase_field(name: &str) -> bool {
    let parts = parts(name);
    parts.last().is_some_and(|last| has("phase state status health result", last))
        && !parts.first().is_some_and(|first| has("desired previous initial target", first))
}

/// Fields of the status that are about the past, or about what is wanted.
pub fn is_not_current(name: &str) -> bool {
    parts(name).iter().any(|part| has("history last previous recent desired initial", part))
}

/// Fields that only a kind which runs to completion has.
pub fn is_run_time_field(name: &str) -> bool {
    has("completionTime completionTimestamp completedAt finishedAt", name)
}

/// Counts, each with the count that it should reach.
pub const COUNTS: [(&str, &str); 3] =
    [("readyReplicas", "replicas"), ("availableReplicas", "replicas"), ("availableNodes", "expectedNodes")];

/// Titles of printer columns that sum an object up.
pub fn is_summary_title(title: &str) -> bool {
    has("status phase state health result ready", &title.to_lowercase())
}

pub const SUSPEND_FIELDS: &[&str] = &["suspend", "suspended", "paused", "pause"];

/// Fields beside a phase or a flag that explain it, the most telling first.
pub const DETAIL_FIELDS: &[&str] = &["message", "reason", "phaseReason"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_polarity_of_a_condition_from_its_name() {
        for name in ["DatabaseReady", "example.com/app-ready", "NoErrors", "APIServerAvailable"] {
            assert_eq!(condition_meaning(name), Some(Meaning::Working), "{name}");
        }
        for name in ["FetchFailed", "FailedScale", "PodsNotReady", "HasErrors", "PartiallyFailed"] {
            assert_eq!(condition_meaning(name), Some(Meaning::Trouble), "{name}");
        }
        for name in ["Active", "Drifted", "OnFailureHooksUsed", "Already", ""] {
            assert_eq!(condition_meaning(name), None, "{name}");
        }
    }

    #[test]
    fn a_phase_is_healthy_only_as_a_whole_word() {
        assert_eq!(phase_meaning("DEPLOYED"), Some(Health::Healthy));
        assert_eq!(phase_meaning("ReadyToStart"), None);
        assert_eq!(phase_meaning("NOT_READY"), Some(Health::Degraded));
        assert_eq!(phase_meaning("FinalizingPartiallyFailed"), Some(Health::Degraded));
    }
}
