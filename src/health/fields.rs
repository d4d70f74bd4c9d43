//! Single fields as signals: phases, flags, errors and generations.

use super::Health;
use super::rule::{Message, Path, Predicate, Rule, Scope, Test, Words};
use super::shape::{StatusShape, Type};
use super::vocabulary::Row;
use super::words;
use crate::health::config::{FieldOverride, FieldValue};

pub const STALE: &str = "the latest spec has not been observed";

#[derive(Debug, Clone)]
pub struct StatusField {
    pub scope: Scope,
    pub path: Path,
    pub role: FieldMeaning,
    /// A field beside it that explains it.
    pub detail: Option<Path>,
}

#[derive(Debug, Clone)]
pub enum FieldMeaning {
    /// What each value means.
    Values {
        phases: Vec<(Health, Words)>,
        flags: Vec<(Health, bool)>,
        /// Whether a phase that is not listed, such as `CreateFailed`, is read by its parts.
        reads_parts: bool,
    },
    /// Something is wrong when the check holds.
    Error(Predicate),
    Generation(Predicate),
    /// A count that should reach the one at this path.
    Count(Path),
}

impl FieldMeaning {
    /// `sums_up` is for a field that a printer column shows as the object's state.
    pub fn infer(name: &str, shape: &StatusShape, sums_up: bool) -> Option<Self> {
        match shape.of {
            of if Row::GenerationField.has(name) => {
                Some(Self::Generation(Predicate::Stale { quoted: of != Type::Number }))
            }
            Type::Bool => words::flag_meaning(name).map(|(when_true, when_false)| Self::flag(when_true, when_false)),
            Type::Number if Row::ErrorField.has(name) => Some(Self::Error(Predicate::Positive)),
            Type::Text | Type::List | Type::Map if Row::ErrorField.has(name) => Some(Self::Error(Predicate::Filled)),
            Type::List | Type::Map if name.starts_with("failed") => Some(Self::Error(Predicate::Filled)),
            Type::Text if Row::PhaseField.has(name) => Some(Self::phase(&shape.values, true)),
            Type::Text if words::is_partial_phase_field(name) => Some(Self::phase(&shape.values, sums_up)),
            _ => None,
        }
    }

    pub fn flag(when_true: Health, when_false: Option<Health>) -> Self {
        let flags = [(when_true, true)].into_iter().chain(when_false.map(|health| (health, false))).collect();
        Self::Values { phases: Vec::new(), flags, reads_parts: false }
    }

    /// The phase of a part can say that the object has failed, but not that it works.
    fn phase(values: &[String], is_whole: bool) -> Self {
        let meaning = |value: &str| words::phase_meaning(value).filter(|_| !words::is_step(value, values));
        let phases = words::PHASES.iter().filter(|(health, _)| is_whole || *health == Health::Degraded);
        let mut phases: Vec<(Health, Words)> = phases
            .map(|(health, conventional)| {
                let name = match health {
                    Health::Healthy => "good_phase",
                    Health::Degraded => "bad_phase",
                    _ => "paused_phase",
                };
                let spellings = |word: &&str| [(*word).to_owned(), word.to_lowercase(), word.to_uppercase()];
                let words = match values {
                    [] => Words::named(name, conventional.words().iter().flat_map(spellings)),
                    _ => Words::named(name, values.iter().filter(|value| meaning(value) == Some(*health))),
                };
                (*health, words)
            })
            .collect();
        // Several phases of which none is good describe something other than health; one is just what was seen.
        phases.retain(|(_, set)| !set.words.is_empty() || values.len() == 1);
        Self::Values { phases, flags: Vec::new(), reads_parts: true }
    }

    /// A phase within a part of the object. One whose health is unknown may be the one that has failed.
    pub fn of_part(name: &str, values: &[String]) -> Self {
        let mut role = Self::phase(values, false);
        if let (Self::Values { phases, .. }, "health") = (&mut role, name) {
            phases.push((Health::Progressing, Words::of(["Unknown"])));
        }
        role
    }

    /// For a kind that runs to completion, which is not done while it is running.
    pub fn await_completion(&mut self) {
        let Self::Values { phases, .. } = self else { return };
        for (_, good) in phases.iter_mut().filter(|(health, _)| *health == Health::Healthy) {
            good.words = good.words.iter().filter(|phase| !phase.eq_ignore_ascii_case("running")).cloned().collect();
        }
    }

    pub fn of_override(wanted: &FieldOverride) -> Self {
        let (mut phases, mut flags) = (Vec::new(), Vec::new());
        for (health, values) in [
            (Health::Healthy, &wanted.healthy),
            (Health::Degraded, &wanted.degraded),
            (Health::Progressing, &wanted.progressing),
            (Health::Suspended, &wanted.suspended),
        ] {
            let mut texts = Vec::new();
            for value in values {
                match value {
                    FieldValue::Flag(flag) => flags.push((health, *flag)),
                    FieldValue::Text(text) => texts.push(text),
                }
            }
            phases.extend((!texts.is_empty()).then(|| (health, Words::of(texts))));
        }
        if let Some(&(_, good)) =
            flags.iter().find(|(health, _)| *health == Health::Healthy).filter(|_| flags.len() == 1)
        {
            flags.push((Health::Progressing, !good));
        }
        Self::Values { phases, flags, reads_parts: false }
    }
}

impl StatusField {
    /// As `kptfile` names it: `status.byPod.errors`.
    pub fn dotted(&self) -> String {
        [self.scope.concat(), self.path.clone()].concat().join(".")
    }

    pub fn rule(&self, health: Health, tests: Vec<Test>, message: Message) -> Rule {
        Rule::new(health, self.scope.clone(), tests, message)
    }

    pub fn rules(&self) -> Vec<Rule> {
        let label = self.dotted().trim_start_matches("status.").to_owned();
        let test = |check: &Predicate| vec![Test::new(&self.path, check.clone())];
        match &self.role {
            FieldMeaning::Generation(check) => {
                vec![self.rule(Health::Progressing, test(check), Message::Fixed(STALE.into()))]
            }
            FieldMeaning::Count(wanted) => {
                let message = Message::Fixed(format!("{label} is below {}", wanted.last().map_or("", String::as_str)));
                vec![self.rule(Health::Progressing, test(&Predicate::Below(wanted.clone())), message)]
            }
            FieldMeaning::Error(check) => {
                let message =
                    Message::Text { path: self.path.clone(), otherwise: format!("the status reports {label}") };
                vec![self.rule(Health::Degraded, test(check), message)]
            }
            FieldMeaning::Values { phases, flags, reads_parts } => {
                let state =
                    Message::State { label: label.clone(), path: self.path.clone(), detail: self.detail.clone() };
                let among = |set| Test::among(&self.path, &[set]);
                let mut rules: Vec<Rule> =
                    phases.iter().map(|(health, set)| self.rule(*health, vec![among(set)], state.clone())).collect();
                // A phase often stays Running while parts fail, which a field called `health` is there to show.
                if !self.path.last().is_some_and(|name| name.starts_with("health")) {
                    rules.iter_mut().for_each(|rule| rule.is_fallback = rule.health == Health::Healthy);
                }
                // A phase that is not known to be good is never taken for it.
                if let Some((_, good)) = phases.iter().find(|(health, _)| *health == Health::Healthy) {
                    if *reads_parts {
                        let tests = vec![among(good).negate(), Test::new(&self.path, Predicate::Fails)];
                        rules.push(self.rule(Health::Degraded, tests, state.clone()));
                    }
                    let tests = vec![Test::new(&self.path, Predicate::Filled), among(good).negate()];
                    rules.push(self.rule(Health::Progressing, tests, state));
                }
                rules.extend(flags.iter().map(|(health, flag)| {
                    let otherwise = format!("{label} is {flag}");
                    let message = match &self.detail {
                        Some(detail) => Message::Text { path: detail.clone(), otherwise },
                        None => Message::Fixed(otherwise),
                    };
                    self.rule(*health, test(&Predicate::Is(*flag)), message)
                }));
                rules
            }
        }
    }
}
