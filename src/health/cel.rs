//! A contract as Flux's `healthCheckExprs`, in which the object's top-level fields are the variables.

use super::rule::{self, Check, Rule, Test};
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
        let all = |rule: &Rule| rule.tests.iter().map(|one| test(item, one)).collect::<Vec<_>>().join(" && ");
        return rules.iter().map(|(_, rule)| all(rule)).collect::<Vec<_>>().join(" ||\n");
    };
    let inner = if list.last().is_some_and(|key| key == "conditions") { "c" } else { "item" };
    let (guards, list) = access(item, list);
    format!("{guards} && {list} != null && {list}.exists({inner},\n{})", indented(&within(rest, Some(inner), rules)))
}

fn test(item: Option<&str>, test: &Test) -> String {
    let (guards, value) = access(item, &test.path);
    let check = match &test.check {
        Check::In(sets) => {
            match &sets.iter().flat_map(|set| set.words.iter()).map(|word| quote(word)).collect::<Vec<_>>()[..] {
                [only] => format!("{value} == {only}"),
                several => format!("{value} in [{}]", several.join(", ")),
            }
        }
        Check::Is(flag) => format!("{value} == {flag}"),
        Check::Present => format!("{value} != null"),
        Check::Filled => format!("{value} != null && size({value}) > 0"),
        Check::Positive => format!("{value} != null && {value} > 0"),
        Check::Below(other) => {
            let (other_guards, other) = access(item, other);
            format!("{other_guards} && {value} < {other}")
        }
        Check::Stale { quoted: false } => format!("has(metadata.generation) && {value} != metadata.generation"),
        Check::Stale { quoted: true } => format!(
            "has(metadata.generation) && !string({value}).matches('[^0-9-]') && !(string({value}) in ['', string(metadata.generation)])"
        ),
        Check::Lacks(wanted) => {
            format!("{value} != null && {value}.exists(c, has(c.type) && c.type == {})", quote(wanted))
        }
    };
    // `Lacks` is written as its opposite.
    let negated = test.negated != matches!(test.check, Check::Lacks(_));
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
