//! Every word that says something about health: where it counts, and what it means there.
//!
//! `docs/health-words.md` is this table, and `tests/suite/health/vocabulary.rs` tries each word on that page.

use std::sync::LazyLock;

macro_rules! vocabulary {
    ($($row:ident $place:literal $meaning:literal $words:literal)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Row { $($row,)* }

        const WORDS: &[&str] = &[$($words,)*];
        #[cfg(test)]
        const ABOUT: &[(&str, &str)] = &[$(($place, $meaning),)*];
    };
}

vocabulary! {
    ReadyCondition "Condition type" "The object works. False is a failure" "Ready Healthy Available"
    WorkingCondition "Condition type" "A part of the work has succeeded. False is a failure"
        "Synced SecretSynced Reconciled ReconcileSuccess Succeeded Valid Accepted Programmed ResolvedRefs \
        Established Installed Deployed Released ResourcesUpToDate LastAsyncOperation ACK.ResourceSynced"
    FinishedCondition "Condition type" "The work is over. False means not yet" "Complete Completed"
    TroubleCondition "Condition type" "True is a failure"
        "Degraded Stalled Failed Failure Error ErrorOccurred ReconcileError Invalid InvalidSpec InvalidRequest \
        Denied NotReady Unhealthy Fallback ReplicaFailure ACK.Terminal"
    BusyCondition "Condition type" "True is Progressing" "Reconciling Progressing Issuing Terminating"
    PausedCondition "Condition type" "True is Suspended" "Paused Suspended"
    BareCondition "Type of a condition that has no status" "A failure"
        "ComparisonError InvalidSpecError SyncError DeletionError UnknownError"
    WaitingReason "Reason" "False means not yet"
        "Creating Pending Progressing InProgress Reconciling Initializing Provisioning Starting Updating \
        Upgrading Deleting Waiting Issuing DoesNotExist DependencyNotReady"
    PausedReason "Reason" "Suspended" "ReconcilePaused"
    FailedReason "Reason" "A failure, whatever the type"
        "Failed Error JobFailed ReconcileError ReconcileFailed ReconciliationFailed ProgressDeadlineExceeded"
    SettledReason "Reason" "Progressing stays True, and the work is done"
        "NewReplicaSetAvailable NewReplicationControllerAvailable Succeeded"
    HealthyPhase "Phase" "Healthy"
        "Ready Running Active Available Healthy Succeeded Success Successful Complete Completed Synced Reconciled \
        Deployed Installed Provisioned Created Bound Valid Green Online Operational Ok"
    DegradedPhase "Phase" "Degraded"
        "Failed Failure Error Degraded Invalid Unhealthy Unavailable Stalled NotReady Red Health_Err Health_Warn"
    SuspendedPhase "Phase" "Suspended" "Paused Suspended"
    ListedHealthyPhase "Phase that the CRD lists" "Healthy" "Processed Enabled Established Accepted Applied"
    ListedSuspendedPhase "Phase that the CRD lists" "Suspended" "Cordoned Stopped Hibernated Disabled"
    FinalPhase "Phase that the CRD lists" "The kind runs to completion" "Succeeded Successful Completed Complete Ready"
    StepPhase "Phase of a kind that runs to completion" "Progressing" "Running Active Accepted Created"
    GoodEnding "End of a condition type" "As Synced"
        "Ready Healthy Available Synced Synchronized Reconciled Succeeded Success Successful Valid Established \
        Accepted Programmed Installed Deployed Applied Configured Compliant -ready -available"
    Negation "Part of a condition type" "Turns a good ending into a failure" "No Not Non Without Partially"
    BadPart "Part of a condition type, reason or phase" "A failure"
        "Failed Failure Failing Fail Error Errors Errored Err Degraded Invalid Unhealthy Unavailable Stalled \
        Denied Rejected Expired Lost Broken Aborted Canceled Cancelled Unreachable Bad NotFound Forbidden \
        Red FAILED failed ERROR"
    Excuse "Part of a condition type, reason or phase" "It is no failure after all"
        "No Without NotDegraded NotFailed NO_ERROR"
    VerdictFlag "Boolean in the status" "true is Healthy, false Degraded" "valid healthy accepted pass"
    ProgressFlag "Boolean in the status" "true is Healthy, false Progressing"
        "ready readyToUse available synced created enforced mounted succeeded"
    TroubleFlag "Boolean in the status" "true is Degraded" "failed error degraded stalled abort"
    PausedFlag "Boolean in the status" "true is Suspended" "paused suspended"
    SuspendSwitch "Boolean in the spec" "true is Suspended" "suspend suspended paused pause"
    ErrorField "Field of the status" "Degraded unless empty or zero"
        "error errors errorMessage errorSummary errorDescription errMsg lastError reconcileError syncError \
        failureMessage failureReason validationError validationErrors"
    PhaseField "Field of the status" "Holds the object's phase"
        "phase state status health healthStatus currentState currentStatus overallStatus"
    DetailField "Field of the status" "Explains the phase or boolean beside it" "message reason phaseReason"
    GenerationField "Field of the status" "Progressing while it is not the object's generation"
        "observedGeneration lastGeneration"
    ReplicaCount "Field of the status" "Progressing while it is below replicas" "readyReplicas availableReplicas"
    NodeCount "Field of the status" "Progressing while it is below expectedNodes" "availableNodes"
    FinishTime "Field of the status" "Running is Progressing"
        "completionTime completionTimestamp completedAt finishedAt"
    Accounts "List in the status" "Each item reports as a status does"
        "byPod parents ancestors listeners bindings ingress"
    PhaseEnding "End of a field's name" "Holds the phase of a part, which can only fail"
        "Phase State Status Health Result"
    WantedStart "Start of a field's name" "It holds no current phase" "desired previous initial target"
    PastPart "Part of a list's or map's name" "Nothing in it is current" "history last previous recent desired initial"
    SummaryTitle "Title of a printer column" "The phase that it shows is the object's"
        "Status Phase State Health Result Ready"
}

impl Row {
    pub fn words(self) -> &'static [&'static str] {
        static SPLIT: LazyLock<Vec<Vec<&str>>> =
            LazyLock::new(|| WORDS.iter().map(|row| row.split(' ').collect()).collect());
        &SPLIT[self as usize]
    }

    pub fn has(self, word: &str) -> bool {
        self.words().contains(&word)
    }

    pub fn has_in_any_case(self, word: &str) -> bool {
        self.words().iter().any(|known| known.eq_ignore_ascii_case(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_this_table() {
        let row = |((place, meaning), words): (&(&str, &str), &&str)| {
            format!("| {place} | {meaning} | `{}` |\n", words.replace(' ', "`, `"))
        };
        let table: String = ABOUT.iter().zip(WORDS).map(row).collect();
        assert!(include_str!("../../docs/health-words.md").ends_with(&format!("|---|\n{table}")), "{table}");
    }
}
