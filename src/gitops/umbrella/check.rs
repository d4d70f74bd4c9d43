//! The second pass: every check on each package, with the umbrella's and the other packages' objects around it.

use anyhow::{Context as _, Result};
use rayon::prelude::*;

use super::plan::Entry;
use super::rendered::RenderedPackage;
use super::store::StoredObject;
use super::surroundings::PackageNeeds;
use super::{VerifyRun, crd_setting};
use crate::checks::umbrella::{client_side, stand_ins, values_ignored};
use crate::checks::{Installer, Release, crd_no_upgrade_path};
use crate::crd::Crd;
use crate::gitops::flux;
use crate::helm::render::RenderOptions;
use crate::k8s::Object;
use crate::package::target::Target;
use crate::package::verify::check_objects;
use crate::release::model::Program;
use crate::release::{check_release, check_render, leave_to_their_owners, paths};
use crate::report::{CheckId, Finding, Report};
use crate::util::threads::on_each_core;

impl VerifyRun<'_> {
    pub(super) fn check_all(&self, rendered: &[(&Entry<'_>, &RenderedPackage)]) -> Result<Report> {
        let reports = on_each_core(rendered, |(entry, render)| {
            let in_cluster =
                rendered.iter().filter(|(it, _)| it.deployment.remote_cluster == entry.deployment.remote_cluster);
            let others = in_cluster.map(|(_, other)| *other).filter(|other| !std::ptr::eq(*other, *render));
            self.check(entry, render, others).with_context(|| format!("cannot check the package {}", entry.name))
        });
        let mut all = Report::default();
        for report in reports {
            all.append(report?);
        }
        Ok(all)
    }

    fn check<'s>(
        &self,
        entry: &Entry<'_>,
        rendered: &RenderedPackage,
        others: impl Iterator<Item = &'s RenderedPackage>,
    ) -> Result<Report> {
        let load =
            |stored: &[StoredObject]| stored.par_iter().map(|it| self.store.object(it)).collect::<Result<Vec<_>>>();
        let (chart, objects, deployment) =
            (self.store.chart(&rendered.chart)?, load(&rendered.objects)?, &entry.deployment);
        let mut existing = PackageNeeds::of(&objects, deployment.namespace).gather(&self.store, others)?;
        let of_others = existing.len();
        if deployment.remote_cluster.is_none() {
            existing.extend_from_slice(self.contents.cluster());
        }
        for settings in [self.settings, &rendered.settings] {
            settings.add_secrets(&mut existing, &objects, deployment.namespace);
        }
        let values = &rendered.values;
        let (name, namespace) = (deployment.release_name.to_string(), deployment.namespace.to_owned());
        let mut options = RenderOptions { name, namespace, ..self.contents.options.with_only(values.merged.clone()) };
        options.api_versions.extend(entry.api_versions());
        let mut release = Release {
            chart: Some(&chart),
            values: &values.merged,
            installer: Installer::of_package(deployment).declared_by(deployment, &values.layers),
            has_kptfile: rendered.has_kptfile,
            api_versions: &self.contents.options.api_versions,
            ..Release::rendered(&options, &objects, &existing)
        };
        if crd_no_upgrade_path::advises_create_replace(&release)
            && let Some(declared) = &mut release.installer.declared
        {
            declared.crd_setting = self.crd_setting(entry);
        }
        let again = || load(rendered.rendered_again.as_deref().unwrap_or(&rendered.objects));
        let mut report = check_render(self.context, &release, &options, again)?;
        let others = objects.iter().filter(|object| Crd::new(object).is_none());
        report.findings.extend(others.filter_map(|object| client_side::too_large(object, deployment.object)));
        paths::resolve(&mut report, &chart, &rendered.path, existing.iter().chain([deployment.object]));

        let findings = &mut report.findings;
        // A repository's own objects have a turn of their own too.
        let own = if self.contents.chart.is_none() { self.contents.own().len() } else { 0 };
        leave_to_their_owners(findings, &release, &existing[..existing.len().min(of_others + own)]);
        findings.extend(values_ignored::unread_documents(&entry.package(None), values));
        if let Some(why) = entry.stand_in() {
            stand_ins::account_for(findings, &entry.package(None), &objects, why);
        }
        findings.extend(rendered.findings.iter().cloned());
        findings.iter_mut().for_each(|finding| finding.package = Some(entry.name.clone()));
        rendered.settings.allowed.apply(self.context, &mut report, |_| false);
        Ok(report)
    }

    fn crd_setting(&self, entry: &Entry<'_>) -> Option<&[String]> {
        let settings = self.crd_settings.get_or_init(|| {
            let names: Vec<&str> = self.entries.iter().map(|entry| entry.deployment.key().name).collect();
            let find = |(umbrella, _): &(Target, _)| crd_setting::find(&self.renderer.helm, umbrella, &names);
            self.contents.chart.as_ref().map(find).unwrap_or_default()
        });
        settings.get(&entry.deployment.key().to_string()).map(Vec::as_slice)
    }

    /// An umbrella chart is a release too.
    pub(super) fn check_chart(&self, umbrella: &Target, objects: &[Object]) -> Result<Vec<Finding>> {
        let existing = self.contents.existing();
        let again = || Ok(objects.to_vec());
        let mut report =
            check_objects(self.context, umbrella, self.settings, &umbrella.options, objects, existing, again)?;
        // `package-order` speaks of an umbrella's resources whose CRD is not at hand.
        report.findings.retain(|it| it.check != CheckId::CrUnchecked);
        Ok(report.findings)
    }

    /// Checks the objects that are in no chart, with the packages' around them.
    pub(super) fn check_loose_objects<'s>(
        &self,
        packages: impl Iterator<Item = &'s RenderedPackage>,
    ) -> Result<Vec<Finding>> {
        let contents = self.contents;
        let in_chart = contents.chart.as_ref().map_or(0, |(_, objects)| objects.len());
        let is_readable = |it: &Object| !flux::is_encrypted(it) && !contents.stand_ins.contains_key(&it.id());
        let (objects, mut others): (Vec<_>, Vec<_>) = contents.own()[in_chart..].iter().cloned().partition(is_readable);
        if objects.is_empty() {
            return Ok(Vec::new());
        }
        others.extend_from_slice(&contents.own()[..in_chart]);
        others.extend(PackageNeeds::of(&objects, &contents.options.namespace).gather(&self.store, packages)?);
        let mut existing = [&others, contents.existing()].concat();
        self.settings.add_secrets(&mut existing, &objects, &contents.options.namespace);
        let installer = Installer::new(Program::Applier);
        let release = Release { installer, ..Release::rendered(&contents.options, &objects, &existing) };
        let mut findings = check_release(self.context, &release).findings;
        leave_to_their_owners(&mut findings, &release, &others);
        // Only an Application says how it applies CRDs.
        findings.retain(|it| !matches!(it.check, CheckId::CrdTooLarge | CheckId::CrUnchecked));
        for batch in &contents.batches {
            let Some(owner) = batch.owner else { continue };
            let applied = contents.own()[batch.objects.clone()].iter();
            findings.extend(applied.filter_map(|object| client_side::too_large(object, &contents.own()[owner])));
        }
        Ok(findings)
    }
}
