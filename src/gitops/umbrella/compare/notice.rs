//! The summary of a comparison: what moves, a row for each package, and the images to mirror.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::package::{Compared, Comparison};
use super::pairs::{UmbrellaSide, asked_version};
use crate::k8s::images;
use crate::release::compare::count_changes;
use crate::report::{CheckId, Report, Section, Severity};
use crate::util::text::count;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum PackageChange {
    Added,
    Removed,
    /// To another version.
    Moved,
    /// Its values, its settings or its chart's files.
    Changed,
    Unchanged,
}

#[derive(Serialize)]
struct ChangeRow<'a> {
    name: &'a str,
    change: PackageChange,
    old: Option<String>,
    new: Option<String>,
    breaking: usize,
    review: usize,
    result: &'static str,
    /// The lists of a plain `diff`.
    #[serde(flatten)]
    lists: Map<String, Value>,
}

impl<'a> ChangeRow<'a> {
    fn new(comparison: &Comparison<'a>, pair: usize, result: Option<&Compared>) -> Option<Self> {
        let entries = [0, 1].map(|side| comparison.entry(pair, side));
        let [old, new] = [0, 1].map(|side| {
            let rendered = result.and_then(|result| result.versions[side].clone());
            rendered.or_else(|| asked_version(entries[side]?))
        });
        let number = |severity: Severity| {
            let Some(Compared { report, .. }) = result else { return 0 };
            let unverified = report.findings.iter().filter(|it| it.check == CheckId::PackageUnverified);
            count_changes(report, severity) - unverified.filter(|it| it.severity == severity).count()
        };
        let (breaking, review) = (number(Severity::Error), number(Severity::Warning));
        Some(Self {
            name: &entries[1].or(entries[0])?.name,
            change: match entries {
                [None, _] => PackageChange::Added,
                [_, None] => PackageChange::Removed,
                _ if result.is_none() => PackageChange::Unchanged,
                _ if old != new => PackageChange::Moved,
                _ => PackageChange::Changed,
            },
            result: match result {
                None => "unchanged",
                Some(result) if !result.is_verified => "not verified",
                _ if breaking > 0 => "breaking",
                _ if review > 0 => "to review",
                _ => "safe",
            },
            lists: result.map(|result| result.report.data.clone()).unwrap_or_default(),
            old,
            new,
            breaking,
            review,
        })
    }

    fn cells(&self) -> Vec<String> {
        let version = |it: &Option<String>| it.clone().unwrap_or("-".to_owned());
        let change = json!(self.change).as_str().unwrap_or_default().to_owned();
        let counts = [self.breaking, self.review]
            .map(|it| if self.result == "not verified" && it == 0 { "-".into() } else { it.to_string() });
        [[self.name.to_owned(), change], [version(&self.old), version(&self.new)], counts]
            .concat()
            .into_iter()
            .chain([self.result.replace("safe", "nothing known to break")])
            .collect()
    }
}

/// Adds each package's findings and lists, and then the summary.
pub fn add<'a>(
    report: &mut Report,
    sides: &[UmbrellaSide<'_>; 2],
    comparison: &Comparison<'a>,
    results: &[Option<&Compared>],
) {
    let selected = (0..results.len()).filter(|pair| comparison.is_selected(*pair));
    let mut rows: Vec<_> =
        selected.filter_map(|pair| Some((ChangeRow::new(comparison, pair, results[pair])?, results[pair]))).collect();
    rows.sort_by_key(|(row, _)| row.name);
    let mut images = sides.each_ref().map(|side| images::references(side.contents.own()));
    for (row, result) in rows.iter().filter_map(|(row, result)| Some((row, (*result)?))) {
        report.findings.extend(result.report.findings.iter().cloned());
        report.objects.extend(result.report.objects.iter().cloned());
        report.sections.extend(result.report.sections.iter().map(|section| section.clone().of(row.name)));
        (0..2).for_each(|side| images[side].extend(result.images[side].iter().cloned()));
    }
    let rows: Vec<ChangeRow<'_>> = rows.into_iter().map(|(row, _)| row).collect();
    let to_mirror: BTreeSet<String> = &images[1] - &images[0];

    let title = format!("Upgrade from {} to {}", sides[0].contents.title(), sides[1].contents.title());
    let mut summary = vec![Section::List { title, items: headlines(&rows, to_mirror.len()) }];
    let changed: Vec<_> =
        rows.iter().filter(|row| row.change != PackageChange::Unchanged).map(ChangeRow::cells).collect();
    if !changed.is_empty() {
        let header = ["Package", "Change", "Old", "New", "Breaking", "To review", "Result"];
        summary.push(Section::table("Packages", &header, changed));
    }
    if !to_mirror.is_empty() {
        let text = to_mirror.iter().map(|image| format!("{image}\n")).collect();
        summary.push(Section::Drawing { title: "Images to mirror".to_owned(), text });
    }
    report.summary_sections = summary.len();
    report.sections.extend(summary);
    report.data.insert("packages".to_owned(), json!(rows));
    report.data.insert("images_to_mirror".to_owned(), json!(to_mirror));
}

fn headlines(rows: &[ChangeRow<'_>], images: usize) -> Vec<String> {
    let names = |wanted: &dyn Fn(&ChangeRow<'_>) -> bool| {
        rows.iter().filter(|row| wanted(row)).map(|row| row.name).collect::<Vec<_>>()
    };
    let [moved, changed, added, removed, unchanged] = [
        PackageChange::Moved,
        PackageChange::Changed,
        PackageChange::Added,
        PackageChange::Removed,
        PackageChange::Unchanged,
    ]
    .map(|change| names(&|row| row.change == change).len());
    let mut lines = vec![format!(
        "{}: {moved} moved to another version, {changed} otherwise changed, {added} added, {removed} removed, {unchanged} unchanged",
        count(rows.len(), "package")
    )];
    for (label, names) in [
        ("Breaking changes in", names(&|row| row.breaking > 0)),
        ("Changes to review in", names(&|row| row.review > 0)),
        ("Not verified, so their changes and images are unknown", names(&|row| row.result == "not verified")),
    ] {
        lines.extend((!names.is_empty()).then(|| format!("{label}: {}", names.join(", "))));
    }
    lines.extend((images > 0).then(|| format!("{} to mirror", count(images, "new image"))));
    lines
}
