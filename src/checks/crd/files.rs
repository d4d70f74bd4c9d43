//! `crd-invalid` for the files of `crds/`, which `helm template` prints unread and `helm install` then trips over.

use memchr::memmem;

use super::invalid::ID;
use crate::checks::Release;
use crate::crd::Crd;
use crate::helm::chart::{self, FamilyMember};
use crate::k8s::{Object, ObjectRef, Place};
use crate::report::{Finding, Location, Severity};
use crate::util::text;

/// Helm reads lines through a buffer of this size, and loses a last one that fills it exactly.
const LINE_BUFFER: usize = 4096;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let in_folder = release.objects.iter().filter(|object| object.origin.place == Place::CrdsFolder);
    let mut findings: Vec<Finding> = in_folder.filter_map(|object| check_object(release, object)).collect();
    findings.extend(other_objects(release));
    let Some(top) = release.chart else { return findings };
    // Helm has rendered the chart, so its subcharts load.
    for member in top.family().unwrap_or_default() {
        for (path, bytes) in member.chart.files().iter() {
            let fault = check_file(&member, path, bytes);
            findings.extend(fault.filter(|_| top.enables(&member, release.values)));
        }
    }
    findings
}

fn check_object(release: &Release<'_>, object: &Object) -> Option<Finding> {
    let (what, help) = if object.group() == "kustomize.config.k8s.io" {
        ("Kustomize's configuration", "remove the file, or name it in .helmignore")
    } else if object.kind().is_empty() || object.api_version().is_empty() {
        ("a document without a kind and an apiVersion", "keep only Kubernetes objects in crds/")
    } else if object.kind().ends_with("List") && object.value["items"].is_array() {
        ("a List inside a List", "move its items into the outer List")
    } else {
        return None;
    };
    let message = format!("the install will fail on {what} in crds/");
    Some(
        Finding::error(ID, ObjectRef::other("File", &object.origin.file), message)
            .help(help)
            .at(release.locate(object, &[])),
    )
}

/// Sound objects in `crds/` that are not CRDs, as one finding.
fn other_objects(release: &Release<'_>) -> Option<Finding> {
    let in_folder = release.objects.iter().filter(|object| object.origin.place == Place::CrdsFolder);
    let others: Vec<&Object> = in_folder
        .filter(|it| Crd::new(it).is_none() && !it.name().is_empty() && check_object(release, it).is_none())
        .collect();
    let first = others.first()?;
    let finding = Finding::warning(ID, first.id(), "crds/ holds an object that is not a CRD, which Helm never upgrades or deletes")
        .detail("objects", text::some_of(others.iter().map(|object| object.id()), 4))
        .help("move it to templates/, or accept it with an `allow` entry; while it is there, do not use Flux to replace crds/");
    Some(finding.at(release.locate(first, &["kind"])))
}

fn check_file(member: &FamilyMember<'_>, path: &str, bytes: &[u8]) -> Option<Finding> {
    let (folder, _) = path.split_once('/').filter(|(folder, _)| folder.eq_ignore_ascii_case("crds"))?;
    let file = &member.rendered_path(path);
    if folder != "crds" || !chart::is_manifest(path) {
        // Helm does not install it, but a template may be reading it.
        let holds_crd = !path.ends_with(".md") && memmem::find(bytes, b"\nkind: CustomResourceDefinition").is_some();
        let is_lost = holds_crd && !member.chart.templates().any(|(_, text)| text.contains(".Files"));
        let finding = fault(file, None, "Helm does not install the CRD in this file")
            .help("put it in a .yaml, .yml or .json file under crds/, in lower case");
        return is_lost.then_some(Finding { severity: Severity::Warning, ..finding });
    }
    let text = member.chart.text(path)?;
    if yields_nothing(text) {
        let message = "the install will fail on a file in crds/ that holds no object";
        return Some(fault(file, None, message).help("remove the file, or name it in .helmignore"));
    }
    bad_marker(file, text).or_else(|| lost_last_line(file, text))
}

fn fault(file: &str, line: Option<usize>, message: &str) -> Finding {
    Finding::error(ID, ObjectRef::other("File", file), message).at(Location { line, ..Location::file(file) })
}

fn yields_nothing(text: &str) -> bool {
    // More than this is no empty List, and need not be parsed again.
    const FEW_LINES: usize = 16;
    let content = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '-']));
    let is_short = content.take(FEW_LINES).map(|line| line.len().div_ceil(200)).sum::<usize>() < FEW_LINES;
    is_short && Object::parse_all(text, "", Place::CrdsFolder).is_ok_and(|objects| objects.is_empty())
}

/// Helm cuts a file at `---` lines itself, and gives each piece to a parser that reads one document.
fn bad_marker(file: &str, text: &str) -> Option<Finding> {
    let starts_of = |marker: &'static str| {
        let later = memmem::find_iter(text.as_bytes(), marker).map(|at| at + 1);
        text.starts_with(&marker[1..]).then_some(0).into_iter().chain(later)
    };
    let line = |at: usize| Some(memchr::memchr_iter(b'\n', &text.as_bytes()[..at]).count() + 1);
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let after_marker = |at: usize| text[at + 3..].lines();

    if let Some(at) = starts_of("\n---").find(|at| after_marker(*at).next().as_ref().is_some_and(is_content)) {
        let message = "the install will fail on a `---` that has more on its line";
        return Some(fault(file, line(at), message).help("start the document on the next line"));
    }
    let loses_text = |at: &usize| {
        let mut lines = after_marker(*at);
        lines.next().is_some_and(|rest| !is_content(&rest))
            && lines.find(is_content).is_some_and(|next| !next.starts_with("---"))
    };
    let at = starts_of("\n...").find(loses_text)?;
    Some(fault(file, line(at), "Helm silently drops what follows this `...`").help("write `---` in its place"))
}

fn lost_last_line(file: &str, text: &str) -> Option<Finding> {
    let last = text.rsplit('\n').next()?;
    (!last.is_empty() && last.len() % LINE_BUFFER == 0).then(|| {
        let message = "Helm silently drops this last line, because its length is a multiple of 4096 bytes";
        fault(file, Some(text.lines().count()), message).help("end the file with a newline")
    })
}
