//! Points the package's own templates at upstream's values and named templates, wherever the layout has those.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::util::text::pattern;

/// What stands before `.Values`, such as `$`, and the top-level key.
static VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"([$\w.]*)\.Values\.(\w+)"));
/// A call, the template's name, and the context if that is `.` or a variable.
static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"((?:include|template)\s+"([^"]+)"\s+)(\$\w*|\.)([\s)}|])"#));

/// Whether a named template takes the chart's context, and not a part of the values or a `dict`.
pub fn takes_chart(definition: &str) -> bool {
    static USES: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\s({$]\.(?:Values|Chart|Files)\b"));
    USES.is_match(definition) || CALL.is_match(definition)
}

/// `owner.key`, in the form that a key with a dash needs.
fn field(owner: &str, key: &str) -> String {
    if key.contains('-') { format!("(index {owner} \"{key}\")") } else { format!("{owner}.{key}") }
}

/// For a wrapper: the values that `have_moved` are under `key`, and upstream's `helpers` get upstream's context.
pub fn nested(text: &str, key: &str, have_moved: &dyn Fn(&str) -> bool, helpers: &BTreeSet<&str>) -> String {
    let text = VALUE.replace_all(text, |found: &Captures<'_>| match have_moved(&found[2]) {
        true => format!("{}.{}", field(&format!("{}.Values", &found[1]), key), &found[2]),
        false => found[0].to_owned(),
    });
    let call = |found: &Captures<'_>| match helpers.contains(&found[2]) {
        true => {
            let context = field(&format!("{}.Subcharts", found[3].trim_end_matches('.')), key);
            format!("{}{context}{}", &found[1], &found[4])
        }
        false => found[0].to_owned(),
    };
    CALL.replace_all(&text, call).into_owned()
}

/// For a fork: what was under `key` is the chart's own.
pub fn unnested(text: &str, key: &str) -> String {
    static NESTED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:([$\w.]*)\.(Values|Subcharts)\.(\w+)|\(index ([$\w.]*)\.(Values|Subcharts) "([\w-]+)"\))(\.?)"#)
    });
    let replace = |found: &Captures<'_>| {
        let first = if found.get(1).is_some() { 1 } else { 4 };
        let (owner, rest) = (&found[first], &found[7]);
        match &found[first + 1] {
            _ if &found[first + 2] != key => found[0].to_owned(),
            "Values" => format!("{owner}.Values{rest}"),
            _ if owner.is_empty() => ".".to_owned(),
            _ => format!("{owner}{rest}"),
        }
    };
    NESTED.replace_all(text, replace).into_owned()
}
