//! The model that `status`, the Lua and the CEL share: rules in order, of which the first that matches decides.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::guess::{self, Guess};
use super::{Assessment, Health};
use crate::k8s::Lookup;

/// Map keys, from the object or from an item of a list.
pub type Path = Vec<String>;

pub fn path(keys: &[&str]) -> Path {
    keys.iter().map(|key| (*key).to_owned()).collect()
}

/// What a rule looks at: the object, or each item of a list, which may be within another list's items.
pub type Scope = Vec<Path>;

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub health: Health,
    pub scope: Scope,
    /// All of them must hold of one item.
    pub tests: Vec<Test>,
    pub message: Message,
    /// Whether it is weak evidence, which counts only when no other rule matches.
    pub is_fallback: bool,
    /// For conditions: tests of `type` see what this reads it as.
    pub guess: Option<Arc<Guess>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Test {
    pub path: Path,
    pub check: Predicate,
    pub negated: bool,
    /// What generated code calls a test that several rules share.
    pub name: Option<&'static str>,
}

/// No check but `Lacks` holds of a missing field.
#[derive(Debug, Clone, PartialEq)]
pub enum Predicate {
    /// A string in any of these sets.
    In(Vec<Words>),
    Is(bool),
    Present,
    /// A string, list or map that is not empty.
    Filled,
    /// A string whose parts say that something has failed.
    Fails,
    /// A number above zero.
    Positive,
    /// A number below the one at this path.
    Below(Path),
    /// A generation other than `metadata.generation`; with `quoted`, perhaps written as a string.
    Stale {
        quoted: bool,
    },
    /// A list that has no condition of this type.
    Lacks(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Words {
    /// What generated code calls the set; without a name it is written out in place.
    pub name: Option<&'static str>,
    pub words: Arc<[String]>,
}

impl Words {
    pub fn named<T: AsRef<str>>(name: &'static str, words: impl IntoIterator<Item = T>) -> Self {
        Self { name: Some(name), ..Self::of(words) }
    }

    pub fn of<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> Self {
        Self { name: None, words: words.into_iter().map(|word| word.as_ref().to_owned()).collect() }
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|known| known == word)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    Fixed(String),
    /// The item is a condition: its message, or else its type, status and reason.
    Condition,
    /// The text at `path`, or else `otherwise`. A map gives its `message`, and a list its first item's.
    Text {
        path: Path,
        otherwise: String,
    },
    /// "`label` is" the string at `path`, then the text at `detail` if there is any.
    State {
        label: String,
        path: Path,
        detail: Option<Path>,
    },
}

impl Test {
    pub fn new(path: &[impl AsRef<str>], check: Predicate) -> Self {
        Self { path: path.iter().map(|key| key.as_ref().to_owned()).collect(), check, negated: false, name: None }
    }

    pub fn among(path: &[impl AsRef<str>], sets: &[&Words]) -> Self {
        Self::new(path, Predicate::In(sets.iter().filter(|set| !set.words.is_empty()).copied().cloned().collect()))
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub fn negate(self) -> Self {
        Self { negated: !self.negated, ..self }
    }

    pub fn is_of_type(&self) -> bool {
        self.path == ["type"]
    }

    fn holds(&self, item: &Value, guessed_type: Option<&str>, generation: Option<i64>) -> bool {
        let value = get(item, &self.path);
        let holds = match &self.check {
            Predicate::In(sets) => {
                let word = guessed_type.filter(|_| self.is_of_type()).or(value.as_str());
                word.is_some_and(|word| sets.iter().any(|set| set.has(word)))
            }
            Predicate::Fails => guess::fails(value.text()),
            Predicate::Is(wanted) => value == wanted,
            Predicate::Present => !value.is_null(),
            Predicate::Filled => {
                !value.text().is_empty() || !value.items().is_empty() || value.entries().next().is_some()
            }
            Predicate::Positive => value.as_f64().is_some_and(|number| number > 0.0),
            Predicate::Below(other) => {
                value.as_f64().zip(get(item, other).as_f64()).is_some_and(|(has, wants)| has < wants)
            }
            Predicate::Stale { .. } => {
                let observed = value.as_i64().or_else(|| value.text().parse().ok());
                observed.zip(generation).is_some_and(|(observed, generation)| observed != generation)
            }
            Predicate::Lacks(wanted) => value.items().iter().all(|condition| condition["type"] != *wanted),
        };
        holds != self.negated
    }
}

impl Rule {
    pub fn new(health: Health, scope: Scope, tests: Vec<Test>, message: Message) -> Self {
        Self { health, scope, tests, message, is_fallback: false, guess: None }
    }

    pub fn into_fallback(self) -> Self {
        Self { is_fallback: true, ..self }
    }

    /// The rule without its tests against empty sets, or none if one of those keeps it from ever matching.
    pub fn simplified(mut self) -> Option<Self> {
        let is_vacuous = |test: &Test| test.check == Predicate::In(Vec::new());
        self.tests.retain(|test| !(is_vacuous(test) && test.negated));
        (!self.tests.iter().any(is_vacuous)).then_some(self)
    }

    /// Several items that match give their messages sorted, so that their order in the object does not matter.
    pub fn apply(&self, object: &Value) -> Option<Assessment> {
        let generation = object["metadata"]["generation"].as_i64();
        let items = self.scope.iter().fold(vec![object], |items, list| {
            items.into_iter().flat_map(|item| get(item, list).items()).filter(|item| item.is_object()).collect()
        });
        let matching = items.into_iter().filter(|item| {
            let guess = self.guess.as_ref().zip(self.scope.first());
            let guessed =
                guess.and_then(|(guess, list)| guess.read(item, get(object, list).items(), object["kind"].text()));
            self.tests.iter().all(|test| test.holds(item, guessed, generation))
        });
        let messages: BTreeSet<String> = matching.map(|item| self.message.about(item)).collect();
        (!messages.is_empty()).then(|| self.health.because(Vec::from_iter(messages).join("; ")))
    }
}

/// The rules that look at each scope, with their places in the list, so that generated code walks a list once.
pub fn by_scope<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Vec<(&'a Scope, Vec<(usize, &'a Rule)>)> {
    let mut groups: Vec<(&Scope, Vec<_>)> = Vec::new();
    for (place, rule) in rules.into_iter().enumerate() {
        match groups.iter_mut().find(|(scope, _)| **scope == rule.scope) {
            Some((_, group)) => group.push((place, rule)),
            None => groups.push((&rule.scope, vec![(place, rule)])),
        }
    }
    groups
}

/// Whether Lua and CEL can both write `value.key`.
pub fn is_identifier(key: &str) -> bool {
    const RESERVED: &str = "and as break const continue do else elseif end false for function goto if import in let \
        local loop namespace nil not null or package repeat return then true until var void while";
    key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !RESERVED.split_whitespace().any(|word| word == key)
}

/// Whether a character can stand for itself in generated code, which Helm or Flux may expand again.
pub fn is_inert(c: char) -> bool {
    (c == ' ' || c.is_ascii_graphic()) && !"\\\"'{}$".contains(c)
}

impl Message {
    fn about(&self, item: &Value) -> String {
        match self {
            Self::Fixed(text) => text.clone(),
            Self::Condition => describe_condition(item),
            Self::Text { path, otherwise } => text_of(get(item, path)).unwrap_or(otherwise).to_owned(),
            Self::State { label, path, detail } => {
                let state = format!("{label} is {}", text_of(get(item, path)).unwrap_or("?"));
                with_detail(state, detail.as_ref().and_then(|detail| text_of(get(item, detail))))
            }
        }
    }
}

pub fn describe_condition(condition: &Value) -> String {
    let text = |key: &str| text_of(&condition[key]);
    text("message").map(str::to_owned).unwrap_or_else(|| {
        with_detail(format!("{} is {}", text("type").unwrap_or("?"), text("status").unwrap_or("?")), text("reason"))
    })
}

fn with_detail(text: String, detail: Option<&str>) -> String {
    match detail {
        Some(detail) => format!("{text}: {detail}"),
        None => text,
    }
}

fn get<'a>(value: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(value, |value, key| &value[key])
}

fn text_of(value: &Value) -> Option<&str> {
    match value {
        Value::Array(items) => text_of(items.first()?),
        Value::Object(map) => text_of(map.get("message")?),
        _ => value.as_str().filter(|text| !text.is_empty()),
    }
}
