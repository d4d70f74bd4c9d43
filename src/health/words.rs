//! Reads a name that is known beforehand, from a CRD or a saved object, by the vocabulary and by its parts.

use super::Health;
use super::vocabulary::Row;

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

pub const CONDITIONS: [(Meaning, Row); 6] = [
    (Meaning::Ready, Row::ReadyCondition),
    (Meaning::Working, Row::WorkingCondition),
    (Meaning::Finished, Row::FinishedCondition),
    (Meaning::Trouble, Row::TroubleCondition),
    (Meaning::Busy, Row::BusyCondition),
    (Meaning::Paused, Row::PausedCondition),
];

pub const PHASES: [(Health, Row); 3] = [
    (Health::Healthy, Row::HealthyPhase),
    (Health::Degraded, Row::DegradedPhase),
    (Health::Suspended, Row::SuspendedPhase),
];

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
    if let Some((meaning, _)) = CONDITIONS.iter().find(|(_, row)| row.has(name)) {
        return Some(*meaning);
    }
    let parts = parts(name);
    let (first, last) = (parts.first()?, parts.last()?);
    let negated = parts.iter().any(|part| Row::Negation.has_in_any_case(part));
    if Row::BadPart.has_in_any_case(last) || Row::BadPart.has_in_any_case(first) {
        Some(if negated && first != "partially" { Meaning::Working } else { Meaning::Trouble })
    } else if Row::GoodEnding.has_in_any_case(last) {
        Some(if negated { Meaning::Trouble } else { Meaning::Working })
    } else {
        None
    }
}

/// Whether a condition's reason says that something went wrong.
pub fn is_failure(reason: &str) -> bool {
    let parts = parts(reason);
    let has = |row: Row| parts.iter().any(|part| row.has_in_any_case(part));
    has(Row::BadPart) && !has(Row::Excuse) && !parts.windows(2).any(|pair| Row::Excuse.has_in_any_case(&pair.concat()))
}

/// What a phase means, if its name tells; most that do not are steps on the way.
pub fn phase_meaning(phase: &str) -> Option<Health> {
    let listed = PHASES.iter().find(|(_, row)| row.has_in_any_case(phase));
    match parts(phase).as_slice() {
        _ if listed.is_some() => listed.map(|(health, _)| *health),
        _ if is_failure(phase) => Some(Health::Degraded),
        [not, good] if not == "not" && Row::GoodEnding.has_in_any_case(good) => Some(Health::Degraded),
        [only] if Row::ListedSuspendedPhase.has_in_any_case(only) => Some(Health::Suspended),
        [only] if Row::ListedHealthyPhase.has_in_any_case(only) => Some(Health::Healthy),
        _ => None,
    }
}

/// In a kind that runs to completion, some good phases are steps on the way.
pub fn is_step(phase: &str, phases: &[String]) -> bool {
    Row::StepPhase.has_in_any_case(phase) && phases.iter().any(|phase| Row::FinalPhase.has_in_any_case(phase))
}

/// What a boolean field of the status means when it is true, and when it is false.
pub fn flag_meaning(name: &str) -> Option<(Health, Option<Health>)> {
    let flags = [
        (Row::VerdictFlag, (Health::Healthy, Some(Health::Degraded))),
        (Row::ProgressFlag, (Health::Healthy, Some(Health::Progressing))),
        (Row::TroubleFlag, (Health::Degraded, None)),
        (Row::PausedFlag, (Health::Suspended, None)),
    ];
    flags.into_iter().find(|(row, _)| row.has(name)).map(|(_, meaning)| meaning)
}

/// Fields that hold the phase of something, such as `kibanaAssociationStatus`.
pub fn is_partial_phase_field(name: &str) -> bool {
    let parts = parts(name);
    parts.last().is_some_and(|last| Row::PhaseEnding.has_in_any_case(last))
        && !parts.first().is_some_and(|first| Row::WantedStart.has(first))
}

/// Fields of the status that are about the past, or about what is wanted.
pub fn is_not_current(name: &str) -> bool {
    parts(name).iter().any(|part| Row::PastPart.has(part))
}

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
