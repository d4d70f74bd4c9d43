//! A contract as Flux's `healthCheckExprs`, in which the object's top-level fields are the variables.

use super::guess::{self, Guess};
use super::rule::{self, Predicate, Rule, Test, Words};
use super::vocabulary::Row;
use super::{Contract, Health};

/// Flux tries them in this order, and goes on waiting if none is true.
#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Expressions {
    pub in_progress: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub failed: String,
    pub current: String,
}

pub fn expressions(contract: &Contract) -> Expressions {
    let giving = |wanted: &[Health], is_fallback: bool| {
        any(contract.rules.iter().filter(|rule| wanted.contains(&rule.health) && rule.is_fallback == is_fallback))
    };
    let held = [Health::Suspended, Health::Progressing];
    let fallback = unless(giving(&[Health::Healthy], true), &giving(&held, true));
    let proofs = [giving(&[Health::Healthy], false), fallback].into_iter().filter(|proof| !proof.is_empty());
    Expressions {
        in_progress: any(&contract.preliminaries),
        failed: giving(&[Health::Degraded], false),
        current: unless(proofs.collect::<Vec<_>>().join(" ||\n"), &giving(&held, false)),
    }
}

fn unless(wanted: String, objection: &str) -> String {
    if wanted.is_empty() || objection.is_empty() {
        return wanted;
    }
    format!("(\n{}\n) && !(\n{}\n)", indented(&wanted), indented(objection))
}

/// Whether any of the rules matches, one to a line.
fn any<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> String {
    let groups = rule::by_scope(rules).into_iter().map(|(scope, rules)| within(scope, None, &rules));
    groups.collect::<Vec<_>>().join(" ||\n")
}

fn within(scope: &[rule::Path], item: Option<&str>, rules: &[(usize, &Rule)]) -> String {
    let Some((list, rest)) = scope.split_first() else {
        let all = |rule: &Rule| {
            rule.tests.iter().map(|one| test(item, one, rule.guess.is_some())).collect::<Vec<_>>().join(" && ")
        };
        return rules.iter().map(|(_, rule)| all(rule)).collect::<Vec<_>>().join(" ||\n");
    };
    let inner = if list.last().is_some_and(|key| key == "conditions") { "c" } else { "item" };
    let (guards, list) = access(item, list);
    let mut body = within(rest, Some(inner), rules);
    if let Some(guess) = rules.iter().find_map(|(_, rule)| rule.guess.as_ref()) {
        // A list of one stands in for the variables that CEL lacks.
        body = format!("[\n{}\n].exists(name,\n{})", indented(&guessed_type(guess, inner, &list)), indented(&body));
    }
    format!("{guards} && {list} != null && {list}.exists({inner},\n{})", indented(&body))
}

/// As `Guess::read`, for the condition `c` of `list`.
fn guessed_type(guess: &Guess, c: &str, list: &str) -> String {
    let (name, reason) = (format!("{c}.type"), format!("{c}.reason"));
    let has_reason = format!("has({reason}) && {reason} != null");
    let is_good = format!("{name}.matches('{READABLE}({})$')", Row::GoodEnding.words().join("|"));
    let is_false = format!("has({c}.status) && {c}.status == 'False'");
    let [ready, working, trouble] = [guess::READY, guess::WORKING, guess::TROUBLE].map(quote);
    let overall = listed(std::slice::from_ref(&guess.overall)).join(", ");
    [
        format!("!has({name}) || {name} == null ? '' :"),
        format!("{name} in [{}] ? {name} :", listed(&guess.listed).join(", ")),
        format!("{name} == kind + 'Ready' ? {ready} :"),
        format!("{list}.exists(other, has(other.type) && other.type in [{overall}, kind + 'Ready']) ? {name} :"),
        format!("({is_good} ? {} : {}) ? {trouble} :", says(&name, Row::Negation.words()), fails(&name)),
        format!("{is_false} ? ({has_reason} && {} ? {working} : {name}) :", fails(&reason)),
        format!("{is_good} ? {working} : {name}"),
    ]
    .join("\n")
}

/// Any run of `guess::LETTERS`.
const READABLE: &str = "^[ ./0-9A-Z_a-z-]*";

fn says(name: &str, words: &[&str]) -> String {
    format!("{name}.matches('{READABLE}({})($|[ -_])')", words.join("|"))
}

fn fails(name: &str) -> String {
    format!("{} && !{}", says(name, Row::BadPart.words()), says(name, Row::Excuse.words()))
}

fn listed(sets: &[Words]) -> Vec<String> {
    sets.iter().flat_map(|set| set.words.iter()).map(|word| quote(word)).collect()
}

fn test(item: Option<&str>, test: &Test, is_guessed: bool) -> String {
    let (guards, value) = access(item, &test.path);
    let value = if is_guessed && test.is_of_type() { "name".to_owned() } else { value };
    let check = match &test.check {
        Predicate::In(sets) => match &listed(sets)[..] {
            [only] => format!("{value} == {only}"),
            several => format!("{value} in [{}]", several.join(", ")),
        },
        Predicate::Is(flag) => format!("{value} == {flag}"),
        Predicate::Present => format!("{value} != null"),
        Predicate::Filled => format!("{value} != null && size({value}) > 0"),
        Predicate::Fails => format!("{value} != null && {}", fails(&value)),
        Predicate::Positive => format!("{value} != null && {value} > 0"),
        Predicate::Below(other) => {
            let (other_guards, other) = access(item, other);
            format!("{other_guards} && {value} < {other}")
        }
        Predicate::Stale { quoted: false } => format!("has(metadata.generation) && {value} != metadata.generation"),
        Predicate::Stale { quoted: true } => format!(
            "has(metadata.generation) && !string({value}).matches('[^0-9-]') && !(string({value}) in ['', string(metadata.generation)])"
        ),
        Predicate::Lacks(wanted) => {
            format!("{value} != null && {value}.exists(c, has(c.type) && c.type == {})", quote(wanted))
        }
    };
    // `Lacks` is written as its opposite.
    let negated = test.negated != matches!(test.check, Predicate::Lacks(_));
    if negated { format!("!({guards} && {check})") } else { format!("{guards} && {check}") }
}

/// The test that a field is there, and the field. CEL cannot ask whether a variable such as `status` is there.
fn access(item: Option<&str>, path: &[String]) -> (String, String) {
    let mut keys = path.iter().map(String::as_str);
    let mut value = item.or_else(|| keys.next()).unwrap_or_default().to_owned();
    let mut guards = Vec::new();
    for key in keys {
        if rule::is_identifier(key) {
            value = format!("{value}.{key}");
            guards.push(format!("has({value})"));
        } else {
            guards.push(format!("{} in {value}", quote(key)));
            value = format!("{value}[{}]", quote(key));
        }
    }
    (guards.join(" && "), value)
}

fn indented(text: &str) -> String {
    format!("  {}", text.replace('\n', "\n  "))
}

fn quote(text: &str) -> String {
    let escape = |c: char| match u32::from(c) {
        _ if rule::is_inert(c) => c.to_string(),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    format!("'{}'", text.chars().map(escape).collect::<String>())
}
