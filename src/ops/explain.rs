//! `explain`: what a check finds, why that matters and how to fix it.

use anstyle::Style;
use anyhow::Result;
use serde_json::{Value, json};

use crate::context::{Context, Outcome};
use crate::report::Format;
use crate::report::catalog::{self, Entry};

const BOLD: Style = Style::new().bold();

pub fn run(context: &Context, check: Option<&str>) -> Result<Outcome> {
    context.require_format(&[Format::Text, Format::Json, Format::Markdown])?;
    let text = match (check.map(catalog::find).transpose()?, context.format) {
        (Some(entry), Format::Json) => as_json([entry]),
        (None, Format::Json) => as_json(catalog::entries()),
        (Some(entry), Format::Markdown) => format!("## {}\n\n{}\n", entry.id, entry.explanation()),
        (None, Format::Markdown) => catalog::entries().map(|it| format!("- `{}`: {}\n", it.id, it.summary)).collect(),
        (Some(entry), _) => format!("{BOLD}{}{BOLD:#}\n\n{}", entry.id, for_terminal(entry.explanation())),
        (None, _) => list(),
    };
    context.print(&text)?;
    Ok(Outcome::Passed)
}

fn list() -> String {
    let width = catalog::entries().map(|entry| entry.id.len()).max().unwrap_or_default();
    let rows = catalog::entries().map(|Entry { id, summary }| format!("{BOLD}{id:width$}{BOLD:#}  {summary}\n"));
    rows.collect::<String>() + "\n`crdpack explain CHECK` says why each matters, and how to fix it.\n"
}

fn as_json(entries: impl IntoIterator<Item = Entry>) -> String {
    let describe = |it: Entry| json!({"check": it.id, "summary": it.summary, "explanation": it.explanation()});
    format!("{:#}\n", json!({"version": 1, "checks": entries.into_iter().map(describe).collect::<Value>()}))
}

/// Indents code in place of its fences, and makes bold what is marked so.
fn for_terminal(markdown: &str) -> String {
    let (mut text, mut is_code) = (String::new(), false);
    for line in markdown.lines() {
        if line.starts_with("```") {
            is_code = !is_code;
        } else if is_code {
            text += &format!("    {line}\n");
        } else {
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
