//! The second pass: every check on each package, with the umbrella's and the other packages' objects around it.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use rayon::prelude::*;

use super::shelf::Shelf;
use super::spool::StoredObject;
use super::surroundings::Needs;
use super::{Run, crd_setting};
use crate::checks::umbrella::{Package, values_ignored};
use crate::checks::{Installer, Release, crd_no_upgrade_path};
use crate::kube::Object;
use crate::package::target::Target;
use crate::package::verify::is_allowed;
use crate::release::check_release;
use crate::release::paths;
use crate::report::{Finding, Report};
use crate::threads::on_each_core;

/// These also judge the cluster's resources of a release's kinds, which here have a turn of their own.
const CHECKS_OF_EXISTING: [&str; 2] = ["cr-invalid", "ref-missing"];

impl Run<'_> {
    pub(super) fn check_all(&self, packages: &[Package<'_>], shelves: &[Option<&Shelf>]) -> Result<Report> {
        let rendered: Vec<_> = packages.iter().zip(shelves).filter_map(|(it, shelf)| Some((it, (*shelf)?))).collect();
        let reports = on_each_core(&rendered, |(package, shelf)| {
            let is_beside = |other: &Package<'_>| !std::ptr::eq(other, *package) && other.shares_cluster_with(package);
            let others = rendered.iter().filter(|(other, _)| is_beside(other));
            let others = others.map(|(other, shelf)| (*shelf, other.release.release_namespace()));
            self.check(package, shelf, others).with_context(|| format!("cannot check the package {}", package.name))
        });
        let mut all = Report::default();
        for report in reports {
            let Report { findings, sections, .. } = report?;
            all.findings.extend(findings);
            all.sections.extend(sections);
        }
        Ok(all)
    }

    fn check<'s>(
        &self,
        package: &Package<'_>,
        shelf: &Shelf,
        others: impl Iterator<Item = (&'s Shelf, &'s str)>,
    ) -> Result<Report> {
        let take_up =
            |stored: &[StoredObject]| stored.par_iter().map(|it| self.spool.object(*it)).collect::<Result<Vec<_>>>();
        let (chart, objects) = (self.spool.chart(&shelf.chart)?, take_up(&shelf.objects)?);
        let namespace = package.release.release_namespace();
        let mut existing = Needs::of(&objects, namespace).gather(&self.spool, others)?;
        let ids = |objects: &[Object]| objects.iter().map(Object::id).collect::<BTreeSet<_>>();
        let foreign = &ids(&existing) - &ids(&objects);
        if package.release.remote_cluster().is_none() {
            existing.extend_from_slice(self.cluster);
        }
        let values = package.release.values(self.cluster)?;
        let mut release = Release {
            name: &package.release.release_name(),
            namespace,
            objects: &objects,
            existing: &existing,
            chart: Some(&chart),
            values: &values.merged,
            installer: Installer::Flux { release: package.release, crd_setting: None },
            has_kptfile: shelf.kptfile.is_some(),
        };
        if crd_no_upgrade_path::advises_create_replace(&release) {
            release.installer = Installer::Flux { release: package.release, crd_setting: self.crd_setting(package) };
        }
        let again = shelf.rendered_again.as_deref().map(take_up).transpose()?;
        let mut report = check_release(self.context, &release, again.as_deref());
        paths::resolve(&mut report, &chart, &shelf.path, &existing);

        let findings = &mut report.findings;
        findings.retain(|it| !(CHECKS_OF_EXISTING.contains(&it.check.as_str()) && foreign.contains(&it.object)));
        values_ignored::trace(findings, package, &values);
        findings.extend(values_ignored::unread_documents(package, &values));
        for finding in findings.iter_mut().filter(|finding| finding.check == crd_no_upgrade_path::ID) {
            finding.locations.push(package.location());
        }
        findings.extend(shelf.findings.iter().cloned());
        findings.retain(|finding| !is_allowed(shelf.kptfile.as_ref(), finding));
        findings.iter_mut().for_each(|finding| finding.package = Some(package.name.to_owned()));
        Ok(report)
    }

    fn crd_setting(&self, package: &Package<'_>) -> Option<&[String]> {
        let settings = self.crd_settings.get_or_init(|| {
            let names: Vec<&str> = self.entries.iter().map(|entry| entry.release.name()).collect();
            crd_setting::find(self.helm, self.umbrella, &names)
        });
        settings.get(&package.release.key().to_string()).map(Vec::as_slice)
    }

    /// The umbrella is a release too.
    pub(super) fn check_umbrella(&self, objects: &[Object], existing: &[Object]) -> Result<Vec<Finding>> {
        let Target { chart, path, options, .. } = self.umbrella;
        let release = Release {
            name: &options.name,
            namespace: &options.namespace,
            objects,
            existing,
            chart: Some(chart),
            values: &options.supplied_values()?,
            installer: Installer::Unknown,
            has_kptfile: self.umbrella.package.is_some(),
        };
        let mut report = check_release(self.context, &release, None);
        paths::resolve(&mut report, chart, path, existing);
        Ok(report.findings)
    }
}
