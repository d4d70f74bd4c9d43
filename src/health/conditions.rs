//! A list of conditions as a signal: what each type means, and the rules that follow.

use std::sync::Arc;

use super::Health;
use super::guess::{self, Guess};
use super::rule::{Message, Predicate, Rule, Scope, Test, Words};
use super::shape::{StatusShape, Type};
use super::vocabulary::Row;
use super::words::{self, Meaning};
use crate::health::config::ConditionOverride;

#[derive(Debug, Clone, Default)]
pub struct Conditions {
    pub scope: Scope,
    meanings: Vec<(String, Meaning)>,
    /// Types that must be there and True. Without any, one good condition is enough.
    pub required: Vec<String>,
    ignored: Vec<String>,
    /// Reasons that are a failure whatever the status, and those that are unless it is True.
    failed_reasons: Vec<String>,
    suspect_reasons: Vec<String>,
    waiting_reasons: Vec<String>,
    /// Whether a condition says which generation it is about, and if so whether as a string.
    generation: Option<Predicate>,
    /// Whether conditions have no status, and count by being there.
    bare: bool,
    /// Whether there may be types that were not known beforehand.
    is_open_ended: bool,
    /// Whether they are those of a part of the object, which can only say that it has failed.
    pub of_part: bool,
}

impl Conditions {
    /// Conditions about which nothing is assumed.
    pub fn blank(scope: Scope) -> Self {
        Self { scope, generation: Some(Predicate::Stale { quoted: false }), ..Self::default() }
    }

    /// `shown` are the types that printer columns show.
    pub fn infer(scope: Scope, list: &StatusShape, shown: &[&str]) -> Self {
        let undescribed = StatusShape::default();
        let field = |name| list.field(name).unwrap_or(&undescribed);
        let is_described = !list.open && !list.fields.is_empty();
        let bare = is_described && list.field("status").is_none();
        let mut conditions = Self { bare, is_open_ended: field("type").values.is_empty(), ..Self::blank(scope) };
        match list.field("observedGeneration") {
            Some(generation) => {
                conditions.generation = Some(Predicate::Stale { quoted: generation.of != Type::Number })
            }
            None if is_described => conditions.generation = None,
            None => {}
        }

        let conventional = words::CONDITIONS.iter().flat_map(|(_, row)| row.words().iter().copied());
        let named: Vec<&str> = match &field("type").values {
            all if all.is_empty() => {
                let mentioned = list.mentions.iter().chain(&field("type").mentions).map(String::as_str);
                let bare_trouble = Row::BareCondition.words().iter().copied().filter(|_| bare);
                conventional.chain(mentioned).chain(shown.iter().copied()).chain(bare_trouble).collect()
            }
            all => all.iter().map(String::as_str).collect(),
        };
        for name in named {
            if let Some(meaning) =
                words::condition_meaning(name).filter(|meaning| !bare || *meaning == Meaning::Trouble)
            {
                conditions.define(name, meaning);
            }
        }

        let shown_as = |wanted| shown.iter().filter(move |name| words::condition_meaning(name) == wanted);
        conditions.required = shown_as(Some(Meaning::Ready)).map(|name| (*name).to_owned()).collect();
        // The only condition that a kind's authors thought worth a column is the one that says it works.
        if let ([only], Some(_)) = (shown, shown_as(None).next()) {
            conditions.define(only, Meaning::Ready);
        }

        conditions.suspect_reasons =
            field("reason").values.iter().filter(|reason| words::is_failure(reason)).cloned().collect();
        conditions.failed_reasons = Row::FailedReason.words().iter().map(|reason| (*reason).to_owned()).collect();
        let waiting = Row::WaitingReason.words().iter().chain(Row::PausedReason.words());
        conditions.waiting_reasons = waiting.map(|reason| (*reason).to_owned()).collect();
        conditions
    }

    pub fn of_part(self) -> Self {
        Self { of_part: true, ..self }
    }

    fn define(&mut self, name: &str, meaning: Meaning) {
        match self.meanings.iter_mut().find(|(known, _)| known == name) {
            Some(known) => known.1 = meaning,
            None => self.meanings.push((name.to_owned(), meaning)),
        }
    }

    pub fn amend(&mut self, wanted: &ConditionOverride) {
        self.required.retain(|name| wanted.ready.is_empty() && !wanted.types().any(|named| named == name));
        self.required.extend(wanted.ready.iter().cloned());
        for (names, meaning) in [
            (&wanted.ready, Meaning::Ready),
            (&wanted.degraded, Meaning::Trouble),
            (&wanted.progressing, Meaning::Busy),
            (&wanted.suspended, Meaning::Paused),
        ] {
            names.iter().for_each(|name| self.define(name, meaning));
        }
        self.meanings.retain(|(name, _)| !wanted.ignore.contains(name));
        self.ignored.clone_from(&wanted.ignore);
        self.waiting_reasons.extend(wanted.waiting_reasons.iter().cloned());
        for reasons in [&mut self.failed_reasons, &mut self.suspect_reasons] {
            reasons.retain(|reason| !wanted.waiting_reasons.contains(reason));
        }
    }

    fn types(&self, name: &'static str, wanted: Meaning) -> Words {
        let listed = self.meanings.iter().filter(|(_, meaning)| *meaning == wanted).map(|(name, _)| name.as_str());
        Words::named(name, listed.chain(guess::stand_in(wanted).filter(|_| self.guesses())))
    }

    /// Whether types that first appear at run time may have to say how the object is.
    fn guesses(&self) -> bool {
        self.is_open_ended && self.required.is_empty() && self.scope.len() == 1 && !self.bare && !self.of_part
    }

    /// Within one health, the rule with the more telling message comes first.
    pub fn rules(&self) -> Vec<Rule> {
        let [ready, working, finished, trouble, busy, paused] = [
            self.types("ready", Meaning::Ready),
            self.types("working", Meaning::Working),
            self.types("finished", Meaning::Finished),
            self.types("trouble", Meaning::Trouble),
            self.types("busy", Meaning::Busy),
            self.types("paused", Meaning::Paused),
        ];
        let [waiting, failing, settled] = [
            Words::named("waiting", &self.waiting_reasons),
            Words::named("failing", &self.failed_reasons),
            Words::named("settled", Row::SettledReason.words()),
        ];
        let (required, ignored) = (Words::of(&self.required), Words::of(&self.ignored));
        let of_type = |sets: &[&Words]| Test::among(&["type"], sets);
        let reason = |set: &Words| Test::among(&["reason"], &[set]);
        let is_true = || Test::among(&["status"], &[&Words::of(["True"])]);
        // Prometheus gives a partly available server the status Degraded.
        let is_down = || Test::among(&["status"], &[&Words::of(["False", "Degraded"])]).named("down");
        let is_good = || of_type(&[&ready, &working, &finished]).named("good");
        let stale = self.generation.clone().map(|check| Test::new(&["observedGeneration"], check));
        let guess = self.guesses().then(|| {
            let listed = [&ready, &working, &finished, &trouble, &busy, &paused, &ignored].map(Words::clone).into();
            Arc::new(Guess { listed, overall: ready.clone() })
        });
        let rule = |health, tests| Rule {
            guess: guess.clone(),
            ..Rule::new(health, self.scope.clone(), tests, Message::Condition)
        };
        // A failure of an earlier generation says nothing about this one.
        let failure = |mut tests: Vec<Test>| {
            tests.extend(stale.clone().map(|stale| stale.negate().named("fresh")));
            rule(Health::Degraded, tests)
        };
        if self.bare {
            return vec![failure(vec![of_type(&[&trouble])])];
        }

        let not_trouble = || of_type(&[&trouble, &ignored]).negate();
        let mut rules = vec![
            failure(vec![of_type(&[&trouble]), is_true()]),
            failure(vec![of_type(&[&working]), is_down(), reason(&waiting).negate()]),
            failure(vec![of_type(&[&ready]), is_down(), reason(&waiting).negate()]),
            failure(vec![not_trouble(), reason(&failing)]),
            failure(vec![not_trouble(), is_true().negate(), reason(&Words::of(&self.suspect_reasons))]),
            rule(Health::Suspended, vec![of_type(&[&paused]), is_true()]),
            rule(Health::Suspended, vec![is_good(), reason(&Words::of(Row::PausedReason.words()))]),
            rule(Health::Progressing, vec![is_good(), is_true().negate()]),
            rule(Health::Progressing, vec![of_type(&[&busy, &trouble]), is_true(), reason(&settled).negate()]),
        ];
        rules.extend(stale.clone().map(|stale| Rule {
            message: Message::Fixed(super::fields::STALE.to_owned()),
            ..rule(Health::Progressing, vec![is_good(), stale])
        }));
        let proof = if self.required.is_empty() { &ready } else { &required };
        rules.push(rule(Health::Healthy, vec![of_type(&[proof]), is_true()]));
        if self.required.is_empty() {
            // Without a word on the whole, a False condition of unknown meaning may be the failure.
            if self.is_open_ended && self.scope.len() == 1 {
                let is_unknown = of_type(&[&trouble, &busy, &paused, &ignored]).negate();
                rules.push(rule(Health::Progressing, vec![is_unknown, is_down()]).into_fallback());
            }
            rules.push(rule(Health::Healthy, vec![is_good(), is_true()]).into_fallback());
        }
        rules.retain(|rule| !self.of_part || rule.health == Health::Degraded);
        rules
    }

    /// Rules that hold an object back until each required condition is there.
    pub fn awaited(&self) -> impl Iterator<Item = Rule> {
        // A list within another list has no one path to wait at.
        self.scope.iter().filter(|_| self.scope.len() == 1).flat_map(|list| {
            self.required.iter().map(|name| {
                let lacking = Test::new(list, Predicate::Lacks(name.clone()));
                Rule::new(Health::Progressing, Scope::new(), vec![lacking], Message::Fixed(waiting_for(name)))
            })
        })
    }
}

pub fn waiting_for(condition: &str) -> String {
    format!("waiting for the condition {condition}")
}
