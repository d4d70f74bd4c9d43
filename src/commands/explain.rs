//! `explain`: what a check finds, why that matters and how to fix it.

use anstyle::Style;
use anyhow::Result;
use serde_json::{Value, json};

use crate::report::{CheckId, Format};
use crate::util::context::{Context, Outcome};
use crate::util::text::pattern;

const BOLD: Style = Style::new().bold();

pub fn run(context: &Context, check: Option<&str>) -> Result<Outcome> {
    context.require_format(&[Format::Text, Format::Json, Format::Markdown])?;
    let text = match (check.map(CheckId::parse).transpose()?, context.format) {
        (Some(check), Format::Json) => as_json(&[check]),
        (None, Format::Json) => as_json(CheckId::ALL),
        (Some(check), Format::Markdown) => format!("## {check}\n\n{}\n", check.explanation()),
        (None, Format::Markdown) => CheckId::ALL.iter().map(|it| format!("- `{it}`: {}\n", it.summary())).collect(),
        (Some(check), _) => format!("{BOLD}{check}{BOLD:#}\n\n{}", for_terminal(check.explanation())),
        (None, _) => list(),
    };
    context.print(&text)?;
    Ok(Outcome::Passed)
}

fn list() -> String {
    let width = CheckId::ALL.iter().map(|check| check.name().len()).max().unwrap_or_default();
    let rows = CheckId::ALL.iter().map(|check| format!("{BOLD}{check:width$}{BOLD:#}  {}\n", check.summary()));
    rows.collect::<String>() + "\n`crdpack explain CHECK` says why each matters, and how to fix it.\n"
}

fn as_json(checks: &[CheckId]) -> String {
    let describe = |it: &CheckId| json!({"check": it, "summary": it.summary(), "explanation": it.explanation()});
    format!("{:#}\n", json!({"version": 1, "checks": checks.iter().map(describe).collect::<Value>()}))
}

/// Indents code in place of its fences, keeps only the text of links, and makes bold what is marked so.
fn for_terminal(markdown: &str) -> String {
    let link = pattern(r"\[([^\[\]]+)\]\([^()\s]+\)");
    let (mut text, mut is_code) = (String::new(), false);
    for line in markdown.lines() {
        if line.starts_with("```") {
            is_code = !is_code;
        } else if is_code {
            text += &format!("    {line}\n");
        } else {
            let line = link.replace_all(line, "$1");
            let parts = line.split("**").enumerate();
            text.extend(
                parts.map(
                    |(index, part)| if index % 2 == 1 { format!("{BOLD}{part}{BOLD:#}") } else { part.to_owned() },
                ),
            );
            text.push('\n');
        }
    }
    text
}
