//! What a rehearsal found, and what it had to make up or leave out.

use std::collections::BTreeSet;

use serde_json::json;

use super::controllers::SkippedHook;
use super::programs::{KubeVersions, Programs};
use super::{RehearsedSide, Scene};
use crate::crd::Crd;
use crate::k8s::{Lookup, ObjectRef};
use crate::report::{CheckId, Finding, Report, Section, Severity};
use crate::util::text::{count, some_of};

#[derive(Default)]
pub struct Record {
    pub findings: Vec<Finding>,
    pub stand_ins: BTreeSet<String>,
    pub skipped: BTreeSet<String>,
    /// The objects that an upgrade deleted, and that held no data.
    pub deleted: BTreeSet<String>,
    pub old_release_failed: bool,
}

pub fn result_of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> &'static str {
    let mut result = "passed";
    for finding in findings {
        match (finding.severity, finding.check) {
            (Severity::Error, _) | (_, CheckId::RehearsalFailed) => return "failed",
            (Severity::Warning, CheckId::RehearsalInconclusive) | (_, CheckId::PackageUnverified) => {
                result = "inconclusive";
            }
            _ => {}
        }
    }
    result
}

impl Record {
    /// Lists what a cluster would have run or called during a step.
    pub fn skip(&mut self, scene: &Scene<'_>, side: &RehearsedSide<'_>, hooks: &[SkippedHook]) {
        self.skipped.extend(hooks.iter().map(|hook| format!("{}: a hook, counted as done", hook.object.id())));
        for object in side.objects.iter().chain(scene.existing) {
            let webhooks = object.value["webhooks"].items().len();
            if object.group() == "admissionregistration.k8s.io" && webhooks > 0 {
                self.skipped.insert(format!("{}: {}, not called", object.id(), count(webhooks, "webhook")));
            } else if object.is("apiregistration.k8s.io", "APIService") && object.spec()["service"].is_object() {
                self.skipped.insert(format!("{}: not served", object.id()));
            }
        }
        let converted = Crd::among(&side.objects).filter(|crd| crd.conversion_client().is_some()).map(Crd::name);
        let converted = some_of(converted, 3);
        if !converted.is_empty() {
            self.skipped.insert(format!("conversion webhooks, not called: {converted}"));
        }
        if scene.versions.is_emulated() && side.chart.any_template(|text| text.contains(".KubeVersion")) {
            let KubeVersions { server, wanted, .. } = scene.versions;
            self.skipped.insert(format!("templates as they are for {wanted}: .Capabilities.KubeVersion was {server}"));
        }
    }

    /// Takes in the record of a step, or of another profile or package.
    pub fn append(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.stand_ins.extend(other.stand_ins);
        self.skipped.extend(other.skipped);
        self.deleted.extend(other.deleted);
    }

    /// `what` is the install or upgrade, in words.
    pub fn into_report(self, what: &str, Programs { versions, helm_version: helm, .. }: &Programs) -> Report {
        let mut report = Report::from(self.findings);
        let result = result_of(&report.findings);
        let warned =
            report.findings.iter().filter(|it| it.check == CheckId::ServerWarning && it.severity != Severity::Note);
        let mut verdict = match warned.count() {
            0 => result.to_owned(),
            warned => format!("{result}, with {} from the server", count(warned, "warning")),
        };
        if !self.skipped.is_empty() {
            verdict += &format!("; {} skipped, as listed above", count(self.skipped.len(), "step"));
        }
        if versions.answering != versions.wanted {
            let message = format!(
                "Kubernetes {} answered, since this server cannot behave as {}",
                versions.answering, versions.wanted
            );
            let finding =
                Finding::note(CheckId::RehearsalInconclusive, ObjectRef::other("Server", &versions.server), message);
            let help = format!(
                "for that version's answer, name a folder with kube-apiserver {} in KUBEBUILDER_ASSETS",
                versions.wanted
            );
            report.findings.push(finding.help(help));
        }
        let data = json!({
            "result": result, "kubeVersion": versions.answering.to_string(), "server": versions.server, "helm": helm,
            "standIns": self.stand_ins, "skipped": self.skipped, "deleted": self.deleted,
        });
        report.data.insert("rehearsal".into(), data);
        let lists = [
            ("Deleted by the upgrade, holding no data", Vec::from_iter(self.deleted)),
            ("Replaced with stand-ins", Vec::from_iter(self.stand_ins)),
            ("Skipped", Vec::from_iter(self.skipped)),
            ("Rehearsal", vec![format!("{what}: {verdict}"), format!("{versions}; Helm {helm}")]),
        ];
        report.sections.extend(lists.into_iter().filter_map(|(title, items)| Section::list(title, items)));
        report
    }
}
