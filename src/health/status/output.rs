//! Prints verdicts: as a tree for people, and as a report for programs.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde_json::{Value, json};

use crate::health::{Health, Judged};
use crate::report::{CheckId, Finding, Format, Report, Section};
use crate::util::context::{Context, Outcome, Verbosity};
use crate::util::text;

pub fn print(context: &Context, judged: &[Judged]) -> Result<Outcome> {
    let mut order: Vec<usize> = (0..judged.len()).collect();
    order.sort_by_key(|place| (&judged[*place].id.namespace, &judged[*place].id));
    let sorted = || order.iter().map(|place| &judged[*place]);
    let mut report = Report::from(sorted().filter_map(finding).collect::<Vec<_>>());
    match context.format {
        Format::Text => {
            context.print(&format!("{}{}\n", tree(context, judged, &order), summary(judged)))?;
            return Ok(report.outcome(context));
        }
        Format::Json => {
            drop(report.data.insert("objects".into(), sorted().map(|object| entry(object, judged)).collect()))
        }
        _ => {
            let row = |object: &Judged| {
                let (namespace, verdict) = (object.id.namespace.clone().unwrap_or_default(), &object.verdict);
                vec![namespace, object.id.to_string(), verdict.health.to_string(), verdict.message.clone()]
            };
            let header = ["Namespace", "Object", "Health", "Message"];
            report.sections.push(Section::table(summary(judged), &header, sorted().map(row).collect()));
        }
    }
    report.print(context)
}

fn finding(object: &Judged) -> Option<Finding> {
    let (id, verdict) = (object.id.clone(), &object.verdict);
    let finding = if object.is_unhealthy() {
        let finding = Finding::error(CheckId::Unhealthy, id, format!("{}: {}", verdict.health, verdict.message));
        finding.help("`kubectl describe` shows its events")
    } else if let Some(doubt) = &object.doubt {
        Finding::warning(CheckId::HealthDoubtful, id, doubted(doubt))
            .help("say what that means under `health.kinds` in kptfile")
    } else if !object.has_signal {
        Finding::warning(CheckId::HealthNoSignal, id, &verdict.message)
            .help("if it has one, name it under `health.kinds` in kptfile")
    } else {
        return None;
    };
    let finding = object.id.namespace.iter().fold(finding, |finding, namespace| finding.detail("namespace", namespace));
    Some(object.clues.iter().fold(finding, |finding, clue| finding.detail("clue", clue)))
}

fn doubted(doubt: &str) -> String {
    format!("its status has a value that crdpack does not know, and that looks like a failure: {doubt}")
}

fn entry(object: &Judged, judged: &[Judged]) -> Value {
    let message = [&object.verdict.message].into_iter().chain(&object.clues).map(String::as_str).collect::<Vec<_>>();
    json!({
        "object": object.id.to_string(),
        "health": object.verdict.health,
        "message": message.join("; "),
        "namespace": object.id.namespace,
        "group": object.id.group,
        "signal": object.has_signal,
        "dependsOn": object.needs.iter().map(|place| judged[*place].id.to_string()).collect::<Vec<_>>(),
    })
}

fn summary(judged: &[Judged]) -> String {
    let mut counts = BTreeMap::new();
    judged.iter().for_each(|object| *counts.entry((!object.has_signal, object.verdict.health)).or_insert(0) += 1);
    let counts = counts.iter().map(|(&(silent, health), count)| match silent {
        true => format!("{count} with no signal"),
        false => format!("{count} {health}"),
    });
    format!("{}: {}", text::count(judged.len(), "object"), counts.collect::<Vec<_>>().join(", "))
}

/// Namespaces, their objects, and below each object those that it depends on. `-q` leaves out what is fine.
fn tree(context: &Context, judged: &[Judged], order: &[usize]) -> String {
    let is_shown = |place: &usize| context.verbosity != Verbosity::Quiet || judged[*place].is_unhealthy();
    let shown: Vec<usize> = order.iter().copied().filter(is_shown).collect();
    let mut tree = StatusTree { judged, verbose: context.verbose(), expanded: BTreeSet::new(), out: String::new() };
    for group in shown.chunk_by(|a, b| judged[*a].id.namespace == judged[*b].id.namespace) {
        let namespace = judged[group[0]].id.namespace.as_ref();
        let title = namespace.map_or("cluster".to_owned(), |name| format!("namespace {}", one_line(name)));
        let bold = Style::new().bold();
        tree.out += &format!("{bold}{title}{bold:#}\n");
        tree.branches(group, "");
        tree.out.push('\n');
    }
    tree.out
}

struct StatusTree<'a> {
    judged: &'a [Judged],
    verbose: bool,
    /// Dependencies whose own are already drawn, which keeps a web of them from growing exponentially.
    expanded: BTreeSet<usize>,
    out: String,
}

impl StatusTree<'_> {
    fn branches(&mut self, places: &[usize], margin: &str) {
        let is_dependency = !margin.is_empty();
        for (index, &place) in places.iter().enumerate() {
            let object = &self.judged[place];
            let (branch, trunk) = if index + 1 == places.len() { ("└─", "   ") } else { ("├─", "│  ") };
            let (color, health) = match object.verdict.health {
                _ if !object.has_signal => (AnsiColor::BrightBlack, Health::Unknown),
                health @ Health::Healthy => (AnsiColor::Green, health),
                health @ (Health::Suspended | Health::Progressing) => (AnsiColor::Yellow, health),
                health => (AnsiColor::Red, health),
            };
            let style = Style::new().fg_color(Some(color.into()));
            let reason = if health != Health::Healthy || self.verbose {
                format!(": {}", one_line(&object.verdict.message))
            } else {
                String::new()
            };
            let name = one_line(&object.id.to_string());
            let needs = if is_dependency { "needs " } else { "" };
            self.out += &format!("{margin}{branch} {needs}{name}  {style}{health}{style:#}{reason}\n");

            let margin = format!("{margin}{trunk}");
            let doubt = object.doubt.as_deref().map(|doubt| format!("warning: {}", doubted(doubt)));
            for remark in object.clues.iter().chain(&doubt) {
                self.out += &format!("{margin}  {}\n", one_line(remark));
            }
            if !is_dependency || self.expanded.insert(place) {
                self.branches(&object.needs, &margin);
            }
        }
    }
}

fn one_line(text: &str) -> String {
    text::printable(&text.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
}
