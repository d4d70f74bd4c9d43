//! What `apply` sends for a CRD: the package's, protected from deletion and handed to the release.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Shipped, Survey, managers};
use crate::cluster::{Cluster, Resource, WriteOptions};
use crate::crd::{self, Crd, Role, normalise};
use crate::k8s::Lookup;
use crate::util::value::{remove_at, set_at};

const CA_BUNDLE: &[&str] = &["spec", "conversion", "webhook", "clientConfig", "caBundle"];

pub struct Desired(pub Value);

impl Desired {
    pub fn new(survey: &Survey<'_>, shipped: &Shipped<'_>) -> Self {
        let crd = shipped.crd;
        let live = shipped.live();
        let map =
            |key: &str| Some(crd.at(&["metadata", key])).filter(|map| map.is_object()).cloned().unwrap_or(json!({}));
        let mut desired = Self(json!({
            "apiVersion": crd.api_version(),
            "kind": crd::KIND,
            "metadata": {"name": crd.name(), "labels": map("labels"), "annotations": map("annotations")},
            "spec": crd.spec(),
        }));
        desired.annotate(crd::RESOURCE_POLICY, "keep");
        let ours = normalise::sync_options(crd);
        // Keep any other options that the live CRD has been given.
        let options = live.map(|live| normalise::sync_options_over(&live, &ours)).unwrap_or(ours);
        desired.annotate(crd::ARGO_SYNC_OPTIONS, &options);
        if shipped.is_rendered() {
            desired.annotate(crd::CHART_STAMP, survey.subject.chart.name());
        }
        desired.give_to(match shipped.role {
            Role::CrdsFolder | Role::Hook => live.and_then(Crd::owner),
            Role::Manifest | Role::Keeper => Some(survey.subject.release()),
        });
        desired.settle_conversion(shipped);
        desired
    }

    fn annotate(&mut self, key: &str, value: &str) {
        set_at(&mut self.0, &["metadata", "annotations", key], value.into());
    }

    fn give_to(&mut self, owner: Option<(&str, &str)>) {
        let Some((name, namespace)) = owner else {
            remove_at(&mut self.0, &["metadata", "annotations", crd::RELEASE_NAME]);
            remove_at(&mut self.0, &["metadata", "annotations", crd::RELEASE_NAMESPACE]);
            return;
        };
        self.annotate(crd::RELEASE_NAME, name);
        self.annotate(crd::RELEASE_NAMESPACE, namespace);
        set_at(&mut self.0, &["metadata", "labels", crd::MANAGED_BY], "Helm".into());
    }

    fn settle_conversion(&mut self, shipped: &Shipped<'_>) {
        if shipped.crd.conversion_client().is_none() {
            // No conversion is the default; leaving it out is what lets a live webhook be removed.
            remove_at(&mut self.0, &["spec", "conversion"]);
            return;
        }
        // Scaffolding leaves a blank line as the bundle, with which a CRD is never Established.
        let has_own = normalise::ca_bundle(shipped.crd).is_some();
        let live = shipped.live().and_then(|live| Some((live, live.conversion_client()?.get("caBundle")?)));
        match live {
            Some((live, _)) if !managers::others_of(&live, managers::CA_BUNDLE).is_empty() && !installed_it(live) => {
                remove_at(&mut self.0, CA_BUNDLE);
            }
            // A template's bundle is made anew by each render, and would not match the certificate in use.
            Some((_, bundle)) if !has_own || shipped.role == Role::Manifest => {
                set_at(&mut self.0, CA_BUNDLE, bundle.clone());
            }
            _ if !has_own => drop(remove_at(&mut self.0, CA_BUNDLE)),
            _ => {}
        }
    }

    /// Whether applying it would change the live CRD's definition, labels or annotations.
    pub fn changes(&self, shipped: &Shipped<'_>) -> bool {
        let Some(live) = shipped.live() else { return true };
        let lacks =
            |map: &str| self.0["metadata"][map].entries().any(|(key, value)| live.at(&["metadata", map, key]) != value);
        shipped.differs
            || lacks("labels")
            || lacks("annotations")
            || self.0.lookup(CA_BUNDLE).is_some_and(|it| it != live.at(CA_BUNDLE))
    }

    pub fn apply(&self, cluster: &Cluster) -> Result<()> {
        self.send(cluster, false)
    }

    pub fn dry_run(mut self, cluster: &Cluster, live: Option<Crd<'_>>) -> Result<()> {
        // Removing a webhook takes two writes, and a dry run cannot follow one with another.
        if let Some(live) = live
            && self.0["spec"]["conversion"].is_null()
        {
            set_at(&mut self.0, &["spec", "conversion"], live.spec()["conversion"].clone());
        }
        self.send(cluster, true)
    }

    fn send(&self, cluster: &Cluster, dry_run: bool) -> Result<()> {
        let options = WriteOptions { field_manager: managers::HELM, dry_run };
        cluster.apply(&Resource::crds(), &self.0, options).map(drop)
    }
}

/// Whether the bundle came with the definition, whose fields all pass to Helm, and so would go unless sent again.
fn installed_it(live: Crd<'_>) -> bool {
    let installers = managers::others_of(&live, managers::VERSIONS);
    managers::others_of(&live, managers::CA_BUNDLE).iter().all(|manager| installers.contains(manager))
}
