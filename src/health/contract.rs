//! A kind's status contract: its signals, as rules in the order in which they decide.

use serde_json::Value;

use super::conditions::{self, Conditions};
use super::fields::{FieldMeaning, STALE, StatusField};
use super::rule::{Message, Predicate, Rule, Scope, Test};
use super::signals::Signals;
use super::{Assessment, Health};
use crate::crd::Crd;
use crate::health::config::KindOverride;

/// How much a kind's status can tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    /// Whether an object works.
    Full,
    /// Trouble at most: a working object may say nothing, so it cannot be waited for.
    TroubleOnly,
    /// The schema allows any status and names no signal.
    Undescribed,
    None,
}

impl Signal {
    /// Completes "it has no health signal: …".
    pub fn shortfall(self) -> Option<&'static str> {
        match self {
            Self::Full => None,
            Self::TroubleOnly => Some("its status can report trouble, but a working object may report nothing"),
            Self::Undescribed => Some("its schema does not describe its status"),
            Self::None => Some("its status has no conditions, phase, or field such as `ready` or `error`"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Contract {
    /// Rules that come before any failure.
    pub(super) preliminaries: Vec<Rule>,
    /// Degraded, then Suspended, Progressing and Healthy; then the fallbacks, in that order too.
    pub(super) rules: Vec<Rule>,
    /// Why an object that matches no rule is Progressing.
    pub(super) silence: String,
    pub signal: Signal,
}

impl Contract {
    pub fn of_crd(crd: Crd<'_>, wanted: Option<&KindOverride>) -> Self {
        Self::new(Signals::of_crd(crd), wanted)
    }

    /// What the conventions make of one object.
    pub fn of_object(object: &Value, wanted: Option<&KindOverride>) -> Self {
        Self::new(Signals::of_object(object), wanted)
    }

    /// What the object reports, if anything.
    pub fn reading(&self, object: &Value) -> Option<Assessment> {
        self.preliminaries.iter().chain(&self.rules).find_map(|rule| rule.apply(object))
    }

    pub fn silent(&self) -> Assessment {
        Health::Progressing.because(&self.silence)
    }

    fn new(mut signals: Signals, wanted: Option<&KindOverride>) -> Self {
        if let Some(wanted) = wanted {
            signals.amend(wanted);
        }
        let Signals { conditions, mut fields, optional, open } = signals;
        let is_main_generation =
            |field: &StatusField| field.scope.is_empty() && field.path == ["status", "observedGeneration"];
        let generation = fields.iter().position(is_main_generation).map(|index| fields.remove(index));

        // An error's own text says more than a condition that sums it up, and a condition more than a phase.
        let (errors, others): (Vec<&StatusField>, Vec<&StatusField>) =
            fields.iter().partition(|field| matches!(field.role, FieldMeaning::Error(_)));
        let rules =
            errors.iter().copied().flat_map(StatusField::rules).chain(conditions.iter().flat_map(Conditions::rules));
        let rules = rules.chain(others.into_iter().flat_map(StatusField::rules));
        let mut rules: Vec<Rule> = rules.filter_map(Rule::simplified).collect();

        let proofs = rules.iter().filter(|rule| rule.health == Health::Healthy).count();
        let required: Vec<&String> = conditions.iter().flat_map(|list| &list.required).collect();
        if proofs > 1 || required.len() > 1 {
            rules.extend(conditions.iter().flat_map(Conditions::awaited));
        }
        if proofs == 0 && conditions.is_empty() && !open {
            rules.extend(fields.iter().chain(&generation).find_map(|field| seen_without_error(field, &errors)));
        }
        let order = [Health::Degraded, Health::Suspended, Health::Progressing, Health::Healthy];
        rules.sort_by_key(|rule| (rule.is_fallback, order.iter().position(|health| *health == rule.health)));

        let gives = |health| rules.iter().any(|rule| rule.health == health);
        let signal = match (gives(Health::Healthy), gives(Health::Degraded)) {
            (true, _) if !optional => Signal::Full,
            (_, true) => Signal::TroubleOnly,
            _ if open => Signal::Undescribed,
            _ => Signal::None,
        };
        let silence = match required.first() {
            Some(name) => conditions::waiting_for(name),
            None => "waiting for the controller to report".to_owned(),
        };
        Self { preliminaries: preliminaries(generation.as_ref(), &rules), rules, silence, signal }
    }
}

/// Argo CD looks for a deletion, and Flux for a stale status, before either runs a custom check.
fn preliminaries(generation: Option<&StatusField>, rules: &[Rule]) -> Vec<Rule> {
    let progressing = |test, message: &str| {
        Rule::new(Health::Progressing, Scope::new(), vec![test], Message::Fixed(message.to_owned()))
    };
    let mut first =
        vec![progressing(Test::new(&["metadata", "deletionTimestamp"], Predicate::Present), super::DELETING)];
    if let Some(StatusField { path, role: FieldMeaning::Generation(check), .. }) = generation {
        let stale = Test::new(path, check.clone());
        // A controller need not look at a suspended object, so its status may never catch up.
        let is_switch =
            |rule: &&Rule| rule.health == Health::Suspended && rule.tests.iter().all(|test| test.path[0] == "spec");
        let switches = rules.iter().filter(is_switch);
        first.extend(
            switches.map(|rule| Rule { tests: [rule.tests.clone(), vec![stale.clone()]].concat(), ..rule.clone() }),
        );
        first.push(progressing(stale, STALE));
    }
    first
}

/// Where a status has only errors and a generation, to have been seen and given no error is to work.
fn seen_without_error(generation: &StatusField, errors: &[&StatusField]) -> Option<Rule> {
    let has_errors = errors.iter().any(|error| error.scope == generation.scope);
    (has_errors && matches!(generation.role, FieldMeaning::Generation(_))).then(|| {
        let seen = Test::new(&generation.path, Predicate::Present);
        generation.rule(Health::Healthy, vec![seen], Message::Fixed("no errors are reported".to_owned()))
    })
}
