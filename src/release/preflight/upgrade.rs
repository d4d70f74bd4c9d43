//! What the upgrade does to the release's objects other than CRDs: its last manifest against the new render.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::survey::why_unlisted;
use super::{Survey, objects, untried};
use crate::checks::{Release, api_removed};
use crate::cluster::{Cluster, Resource};
use crate::crd::Crd;
use crate::helm::render::{self, Helm, Rendered};
use crate::k8s::served_apis::{minor_of, why_unserved};
use crate::k8s::{Object, ObjectRef};
use crate::release::compare::{self, CompareOptions};
use crate::release::model::Live;
use crate::release::renders::tells_upgrades_apart;
use crate::report::{CheckId, Finding};
use crate::util::context::Context;

/// `said` has the findings about CRDs, which are not repeated.
pub fn findings(context: &Context, survey: &Survey<'_>, said: &[Finding]) -> Result<Vec<Finding>> {
    let subject = survey.subject;
    let kube_version = subject.cluster.kube_version().unwrap_or_else(|| subject.options.kube_version.clone());
    let live_crds: Vec<Object> = survey.shipped.iter().filter_map(|it| Some(it.live()?.object().clone())).collect();
    let mut before = Vec::new();
    let mut again = None;
    if let Some(last) = survey.history.revision() {
        // A parser's error could quote the release's Secrets.
        let Ok(objects) = render::read_stream(&last.manifest, None).and_then(Rendered::all_readable) else {
            let message = "the release's last manifest cannot be read, so only its CRDs were compared";
            let finding =
                Finding::warning(CheckId::UpgradeDeletes, ObjectRef::other("Release", &subject.options.name), message);
            return Ok(vec![finding.help("compare the two charts with `crdpack diff`")]);
        };
        before.extend(objects.into_iter().filter(|object| Crd::new(object).is_none()));
        again = render_as_upgrade(context, survey, &before, &kube_version)?;
    }
    let release =
        |objects, chart| Release { chart, kube_version: &kube_version, ..subject.release_of(objects, &live_crds) };
    let new = release(again.as_deref().unwrap_or(&subject.objects), Some(&subject.chart));
    if survey.history.revision().is_none() {
        let mut findings = api_removed::check(&new);
        findings.extend(objects::findings(context, survey, &[], &new, &Vec::from_iter(said.iter().chain(&findings)))?);
        return Ok(findings);
    }

    let reader = LiveReader { cluster: &subject.cluster, kinds: Mutex::default(), unread: Mutex::default() };
    let ask = |object: &Object, id: &ObjectRef| reader.read(object, id);
    let options =
        CompareOptions { cluster: Some(&ask), kubectl: Some(&subject.commands.kubectl), ..CompareOptions::default() };
    let mut findings = compare::upgrade_findings(&release(&before, None), &new, &options);
    findings.retain(|finding| {
        let kind = |finding: &Finding| (finding.object.group.clone(), finding.object.kind.clone());
        let is_race = |it: &Finding| it.check == CheckId::CrdRace && kind(it) == kind(finding);
        finding.object.kind != crate::crd::KIND
            && !(finding.check == CheckId::UpgradeStaleCrd && said.iter().any(is_race))
    });
    findings.extend(objects::findings(context, survey, &before, &new, &Vec::from_iter(said.iter().chain(&findings)))?);
    let unread = Vec::from_iter(reader.unread.into_inner().unwrap_or_else(PoisonError::into_inner));
    let unread = untried(CheckId::UpgradeOwnership, "be read, so the manifests alone were compared", &unread);
    findings.extend(unread.map(|finding| finding.help("run preflight as the user who will upgrade")));
    Ok(findings)
}

/// The first render had no cluster and was an install. None if that makes no difference to this chart.
fn render_as_upgrade(
    context: &Context,
    survey: &Survey<'_>,
    before: &[Object],
    kube_version: &str,
) -> Result<Option<Vec<Object>>> {
    let chart = &survey.subject.chart;
    let mut options = survey.subject.options.clone();
    let asks_cluster = chart.any_template(|text| text.contains(".Capabilities"));
    if !(survey.reused_values().is_some() || asks_cluster || tells_upgrades_apart(chart)) {
        return Ok(None);
    }
    if let Some(last_values) = survey.reused_values() {
        context.note(
            "no values are given, so objects other than CRDs are compared with the release's own, as Helm reuses them",
        );
        options = options.with_only(last_values.clone());
    }
    // The cluster has at least the APIs that the release uses.
    let served =
        before.iter().filter(|it| minor_of(kube_version).is_none_or(|minor| why_unserved(it, minor).is_none()));
    let apis = served.flat_map(|it| [it.api_version().to_owned(), format!("{}/{}", it.api_version(), it.kind())]);
    options.api_versions.extend(apis.collect::<BTreeSet<_>>());
    if minor_of(kube_version) != minor_of(&options.kube_version) {
        options.kube_version = format!("{kube_version}.0");
    }
    let helm = Helm::locate(context)?;
    // Helm's message could quote the release's values.
    let render = |is_upgrade| helm.stage(chart)?.for_upgrade(is_upgrade).render(&options);
    let rendered = render(tells_upgrades_apart(chart)).or_else(|_| render(false)).ok();
    if rendered.is_none() {
        context
            .warn("the chart does not render with the live release's values and APIs, so it is compared without them");
    }
    Ok(rendered)
}

struct LiveReader<'a> {
    cluster: &'a Cluster,
    kinds: Mutex<BTreeMap<(String, String), Option<Resource>>>,
    /// Each with the reason.
    unread: Mutex<BTreeMap<ObjectRef, String>>,
}

impl LiveReader<'_> {
    fn read(&self, object: &Object, id: &ObjectRef) -> Live {
        // The survey has dealt with CRDs.
        if Crd::new(object).is_some() {
            return Live::Absent;
        }
        match self.get(object, id) {
            Ok(found) => found.map_or(Live::Absent, Live::Present),
            Err(error) => {
                self.unread.lock().unwrap_or_else(PoisonError::into_inner).insert(id.clone(), why_unlisted(&error));
                Live::Unknown
            }
        }
    }

    fn get(&self, object: &Object, id: &ObjectRef) -> Result<Option<Object>> {
        let mut kinds = self.kinds.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (object.api_version().to_owned(), object.kind().to_owned());
        if !kinds.contains_key(&key) {
            kinds.insert(key.clone(), self.cluster.discover(&key.0, &key.1)?);
        }
        kinds[&key].as_ref().map_or(Ok(None), |kind| self.cluster.get(kind, id.namespace.as_deref(), &id.name))
    }
}
