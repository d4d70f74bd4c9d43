//! `--format text`: findings as a compiler prints them.

use super::{Report, Section};
use crate::text::printable;

pub fn render(report: &Report) -> String {
    let mut out = String::new();
    for finding in &report.findings {
        let file = finding.locations.first().map_or("", |location| &location.file);
        out += &format!(
            "{}[{}]: {}\n  {}   {file}\n",
            finding.severity.name(),
            finding.check,
            finding.message,
            finding.object
        );
        out.extend(finding.details.iter().map(|detail| format!("    {}  {}\n", detail.label, detail.text)));
        out += &format!("  help: {}\n\n", finding.help);
    }
    for section in &report.sections {
        out += &match section {
            Section::List { title, items } => format!("{title}\n  {}\n", items.join("\n  ")),
            Section::Drawing { title, text } => format!("{title}\n{text}\n"),
            Section::Table { title, header, rows } => {
                let lines = [header].into_iter().chain(rows).map(|row| row.join("  ") + "\n");
                format!("{title}\n{}", lines.collect::<String>())
            }
        };
    }
    printable(&out).into_owned()
}
