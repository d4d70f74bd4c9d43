//! One package's two renders, compared.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde_json::json;

use super::own::Appliers;
use super::pairs::{self, EntryPair, UmbrellaSide};
use super::unread;
use crate::checks::umbrella::package_changes::{self, Installed};
use crate::checks::umbrella::{InstalledCrd, package_unverified, stand_ins};
use crate::checks::{Installer, Release};
use crate::crd::Crd;
use crate::gitops::declared::{Dependencies, Obstacle};
use crate::gitops::umbrella::plan::Entry;
use crate::gitops::umbrella::render::{Deployed, Renderer};
use crate::helm::render::Secrets;
use crate::k8s::{Object, images};
use crate::package::settings::Settings;
use crate::package::{Lock, PackageFile};
use crate::release::compare::{self, CompareOptions, Rendering, removed_values};
use crate::release::paths;
use crate::release::renders::Renders;
use crate::report::{CheckId, Report, Severity};
use crate::util::threads::{both, on_each_core};

/// What is left of a package's renders. Each pair of fields is the old umbrella's, then the new one's.
#[derive(Default)]
pub struct Compared {
    pub report: Report,
    pub versions: [Option<String>; 2],
    pub images: [BTreeSet<String>; 2],
    pub is_verified: bool,
    pub crds: [Vec<InstalledCrd>; 2],
}

pub struct Comparison<'a> {
    renderer: &'a Renderer<'a>,
    sides: &'a [UmbrellaSide<'a>; 2],
    existing: &'a [Object],
    /// The new umbrella's.
    settings: &'a Settings,
    appliers: &'a Appliers<'a>,
    pub pairs: Vec<EntryPair>,
    pub is_unchanged: Vec<bool>,
    /// What a package waits for on either side.
    graph: Dependencies,
    /// Each is made by the first thread that wants it.
    results: Vec<OnceLock<Compared>>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        renderer: &'a Renderer<'a>,
        sides: &'a [UmbrellaSide<'a>; 2],
        existing: &'a [Object],
        settings: &'a Settings,
        appliers: &'a Appliers<'a>,
    ) -> Self {
        let mut pairs = pairs::pairs(sides);
        // Where a Kustomization could not be built, its packages have not come or gone.
        pairs.retain(|pair| match *pair {
            [Some(old), None] => !sides[1].contents.lacks(sides[0].contents, sides[0].entries[old].deployment.object),
            [None, Some(new)] => !sides[0].contents.lacks(sides[1].contents, sides[1].entries[new].deployment.object),
            _ => true,
        });
        let graphs = sides.each_ref().map(|side| Dependencies::new(side.entries.iter().map(|it| &it.deployment)));
        let awaited = |pair: &EntryPair| {
            let on = |side: usize| pair[side].map(|place| graphs[side].all_of(place)).unwrap_or_default();
            let awaited = [on(0), on(1)];
            let is_awaited =
                |other: &usize| (0..2).any(|side| pairs[*other][side].is_some_and(|it| awaited[side].contains(&it)));
            (0..pairs.len()).filter(is_awaited).collect()
        };
        let is_unchanged = |pair: &EntryPair| {
            let inputs = |side: usize| pairs::inputs(&sides[side].entries[pair[side]?]);
            inputs(0).is_some_and(|old| Some(old) == inputs(1))
        };
        Self {
            renderer,
            sides,
            existing,
            settings,
            appliers,
            graph: Dependencies::from_edges(pairs.iter().map(awaited).collect()),
            is_unchanged: on_each_core(&pairs, is_unchanged),
            results: pairs.iter().map(|_| OnceLock::new()).collect(),
            pairs,
        }
    }

    pub fn entry(&self, pair: usize, side: usize) -> Option<&'a Entry<'a>> {
        self.pairs[pair][side].map(|place| &self.sides[side].entries[place])
    }

    pub fn is_selected(&self, pair: usize) -> bool {
        (0..2).any(|side| self.entry(pair, side).is_some_and(|entry| entry.is_selected))
    }

    /// Compares the packages that have changed. The others have no result.
    pub fn run(&self) -> Vec<Option<&Compared>> {
        let is_wanted = |pair: &usize| self.is_selected(*pair) && !self.is_unchanged[*pair];
        let wanted: Vec<usize> = self.graph.install_order().into_iter().filter(is_wanted).collect();
        on_each_core(&wanted, |pair| self.result(*pair).is_verified);
        (0..self.pairs.len()).map(|pair| is_wanted(&pair).then(|| self.result(pair))).collect()
    }

    fn result(&self, pair: usize) -> &Compared {
        self.results[pair].get_or_init(|| {
            if !self.is_selected(pair) {
                return Compared::default();
            }
            if !self.is_unchanged[pair] {
                return self.judge_pair(pair, None);
            }
            // Another package's template looks for its CRDs, and one render serves both sides.
            let crds = self.render(pair, 1).and_then(Result::ok).as_ref().map(crds_of).unwrap_or_default();
            Compared { crds: [crds.clone(), crds], ..Compared::default() }
        })
    }

    fn render(&self, pair: usize, side: usize) -> Option<Result<Deployed, Obstacle>> {
        let earlier_crds = || {
            let earlier = self.graph.earlier_than(pair).into_iter();
            earlier.flat_map(|other| self.result(other).crds[side].clone()).collect()
        };
        Some(self.renderer.render(self.entry(pair, side)?, earlier_crds))
    }

    /// Whether a package is known to differ. One whose inputs cannot all be read is rendered, though it may be the same.
    fn is_changed(&self, pair: usize) -> bool {
        let [Some(old), Some(new)] = [0, 1].map(|side| self.entry(pair, side)) else { return true };
        let known = |entry: &Entry<'_>| {
            let folder = entry.own_chart().and_then(Result::ok);
            json!([
                pairs::inputs(entry),
                entry.deployment.object.spec(),
                pairs::asked_version(entry),
                entry.contents.digests(Vec::from_iter(folder)),
            ])
        };
        old.local != new.local || known(old) != known(new)
    }

    fn render_fully(&self, pair: usize, side: usize) -> Option<Result<(Deployed, Renders), Obstacle>> {
        let entry = self.entry(pair, side)?;
        Some(self.render(pair, side)?.map(|mut deployed| {
            let renders = self.renderer.renders(entry, &mut deployed);
            (deployed, renders)
        }))
    }

    /// What acts on a package's objects once the new umbrella lacks it.
    fn remover(&self, installed: &Installed<'_>) -> Installer<'static> {
        let object = installed.deployment.object;
        if self.sides[1].contents.uninstalled.iter().any(|marked| marked.id() == object.id()) {
            return Installer { is_removal: true, ..Installer::of_package(installed.deployment) };
        }
        match self.appliers.current(&object.id()) {
            // Only one of an Application's sources has gone.
            Some(application) => Installer::of_applier(application),
            None => self.appliers.once_gone(object, Installer::of_package(installed.deployment)),
        }
    }

    /// `resources` are those of the whole repository, if a change to a CRD is to be tried on them.
    pub fn judge_pair(&self, pair: usize, resources: Option<&[Object]>) -> Compared {
        let renders: [_; 2] = both(|| self.render_fully(pair, 0), || self.render_fully(pair, 1)).into();
        let entries = [0, 1].map(|side| self.entry(pair, side));
        let rendered = renders.each_ref().map(|render| render.as_ref()?.as_ref().ok());
        let deployed = rendered.map(|rendered| rendered.map(|(deployed, _)| deployed));
        let is_rendered = renders.iter().flatten().all(Result::is_ok);
        let sides = [0, 1].map(|side| entries[side].zip(rendered[side]));
        let mut report = if is_rendered { self.compare(sides, resources) } else { Report::default() };
        let before = entries[0].map(|old| Installed {
            deployment: &old.deployment,
            chart_name: deployed[0].map(|it| it.target.chart.name()),
            objects: deployed[0].map_or(&[], |it| &it.objects),
        });
        report.findings.extend(match (entries[0].zip(before), entries[1]) {
            (Some((_, before)), Some(new)) => {
                package_changes::renamed(&new.package(None), &before, deployed[1].map(|it| it.target.chart.name()))
            }
            (Some((old, before)), None) => Some(package_changes::removed(&old.name, &before, self.remover(&before))),
            (None, new) => new.map(|new| package_changes::added(&new.package(None))),
        });
        let named = entries[1].or(entries[0]);
        let stopped = named.and_then(|entry| match &renders {
            [_, Some(Err(obstacle))] => Some(package_unverified::stopped(&entry.package(None), obstacle)),
            [Some(Err(obstacle)), _] => Some(package_unverified::old_side(&entry.package(None), obstacle)),
            _ => None,
        });
        let mut is_verified = stopped.is_none();
        report.findings.extend(stopped);
        if let Some((entry, after)) = entries[1].zip(deployed[1]) {
            if let Some(why) = entry.stand_in().or(entries[0].and_then(Entry::stand_in)) {
                is_verified &= stand_ins::account_for(&mut report.findings, &entry.package(None), &after.objects, why);
            }
            let nested = crate::gitops::umbrella::nested(&after.objects);
            report.findings.extend(package_unverified::nested(&entry.package(None), &nested));
        }
        // Flux or Argo CD could not render the old side either, so its fix has nothing to be compared with.
        let is_a_fix = matches!(renders, [Some(Err(Obstacle::Fatal(_))), None | Some(Ok(_))]);
        for finding in report.findings.iter_mut().filter(|finding| finding.check == CheckId::PackageUnverified) {
            if finding.severity != Severity::Note {
                unread::weigh(finding, !is_a_fix && self.is_changed(pair));
            } else if let Some(after) = deployed[1] {
                let mut nested = crate::gitops::umbrella::nested(&after.objects).into_iter();
                let is_about_nested = nested.clone().any(|object| object.id() == finding.object);
                let changes = |object: &Object| {
                    report.objects.iter().any(|it| it.object.kind == object.kind() && it.object.name == object.name())
                };
                unread::weigh(finding, is_about_nested && nested.any(changes));
            }
        }
        report.objects.iter_mut().for_each(|change| change.package = named.map(|entry| entry.name.clone()));
        report.findings.iter_mut().for_each(|finding| finding.package = named.map(|entry| entry.name.clone()));
        let own = deployed[1].map(|it| &it.settings.allowed);
        for allowed in own.into_iter().chain([&self.settings.allowed]) {
            allowed.apply(self.renderer.context, &mut report, |_| false);
        }
        Compared {
            report,
            versions: deployed.map(|it| it.map(|it| it.target.chart.version().to_owned())),
            images: deployed.map(|it| it.map(images_to_pull).unwrap_or_default()),
            crds: deployed.map(|it| it.map(crds_of).unwrap_or_default()),
            is_verified,
        }
    }

    /// A side is None if its umbrella lacks the package.
    fn compare(&self, sides: [Option<(&Entry<'_>, &(Deployed, Renders))>; 2], resources: Option<&[Object]>) -> Report {
        let Some((entry, (newest, _))) = sides[1].or(sides[0]) else { return Report::default() };
        let context = self.renderer.context;
        let nothing = Renders::default();
        let render_options = sides.map(|side| side.map(|(_, (deployed, _))| deployed.options()));
        let [old, new] = [0, 1].map(|side| match sides[side] {
            Some((entry, (deployed, renders))) => {
                let options = render_options[side].as_ref();
                Rendering { release: deployed.release(entry, self.existing), renders, options }
            }
            None => {
                let release = Release::new(&entry.deployment.release_name, entry.deployment.namespace, &[], &[]);
                Rendering { release, renders: &nothing, options: None }
            }
        });
        let deployed = sides.map(|side| side.map(|(_, (deployed, _))| deployed));
        let mut report = match deployed {
            [Some(before), Some(after)] => {
                let mut report = compare::compare(&old, &new, &options_for([before, after], resources));
                // Helm has read both charts' values by now.
                let removed =
                    removed_values(context, &after.values.merged, &before.target.chart, &after.target.chart, None);
                report.findings.extend(removed.unwrap_or_default());
                report
            }
            [None, _] => compare::install(&new.release),
            [_, None] => Report::default(),
        };
        let secrets = deployed.iter().flatten().fold(Secrets::default(), |all, deployed| all.and(&deployed.secrets));
        report.objects = compare::object_changes(&old, &new, secrets);

        // The checks also see the umbrella's own objects, but not those of other packages.
        let around =
            sides.map(|side| side.map(|(entry, (deployed, _))| self.around(entry, deployed)).unwrap_or_default());
        if sides[1].is_some() {
            let old = Rendering { release: Release { existing: &around[0], ..old.release }, ..old };
            let new = Rendering { release: Release { existing: &around[1], ..new.release }, ..new };
            report.findings.extend(compare::new_findings(context, &old, &new, &report.findings));
        }
        report.findings.sort();
        report.findings.dedup();
        let outside = around[1].iter().chain([entry.deployment.object]);
        paths::resolve(&mut report, &newest.target.chart, &newest.target.path, outside);
        report
    }

    fn around(&self, entry: &Entry<'_>, deployed: &Deployed) -> Vec<Object> {
        let is_remote = entry.deployment.remote_cluster.is_some();
        let mut around = if is_remote { self.existing } else { entry.contents.cluster() }.to_vec();
        for settings in [self.settings, &deployed.settings] {
            settings.add_secrets(&mut around, &deployed.objects, entry.deployment.namespace);
        }
        around
    }
}

fn options_for<'a>(sides: [&Deployed; 2], resources: Option<&'a [Object]>) -> CompareOptions<'a> {
    let mut options = CompareOptions::in_repository(resources);
    for package in sides.iter().filter_map(|deployed| deployed.target.package.as_ref()) {
        if let Ok(Some(lock)) = Lock::find(&package.dir) {
            lock.add_storage_versions_to(&mut options.history);
        }
    }
    options
}

/// An operator may start images that its chart only declares.
fn images_to_pull(deployed: &Deployed) -> BTreeSet<String> {
    let mut images = images::references(&deployed.objects);
    images.extend(deployed.target.chart.declared_images().unwrap_or_default());
    images
}

fn crds_of(deployed: &Deployed) -> Vec<InstalledCrd> {
    Crd::among(&deployed.objects).map(InstalledCrd::without_digest).collect()
}
