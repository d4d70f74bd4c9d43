//! Tells the keeper where upstream's CRDs come from, for any values.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::Draft;
use super::placement::{DraftRenders, PlacedCrd};
use super::selection::Selection;
use crate::crd::normalise::Normaliser;
use crate::crd::{self, Crd, switches, templates};
use crate::helm::chart::values::TAGS;
use crate::helm::chart::{Chart, FamilyMember, is_manifest, split_at_chart};
use crate::k8s::{Lookup, Object, Place};
use crate::package::keeper::{self, Data, Delivery, KeeperSource, Wrapper};
use crate::package::strip::{self, Edits};
use crate::package::{CrdLocation, Layout, Predecessor};
use crate::util::digest::Digest;
use crate::util::value::set_at;

impl Draft<'_> {
    pub(super) fn keeper_data(
        &self,
        renders: &DraftRenders<'_>,
        selection: &Selection<'_>,
        edits: &Edits,
        crds: &[PlacedCrd],
        normaliser: &Normaliser<'_>,
        home: &str,
    ) -> Result<Data> {
        let config = &self.kptfile.crds;
        let mut sources = self.template_sources(renders, edits)?;
        sources.extend(self.copy_sources(renders, selection, home)?);
        if config.location != CrdLocation::InPlace {
            sources.extend(file_sources(renders, selection, edits)?);
        }
        let mut templated: Vec<Crd<'_>> = Crd::among(self.upstream_of(renders)).collect();
        templated.retain(|crd| crd.role() == crd::Role::Manifest && self.predecessor != Predecessor::Copies);
        let wrapped = renders.held_as.key().filter(|_| self.predecessor == Predecessor::Upstream);
        let excluded = templated.iter().map(|crd| crd.name()).filter(|name| config.excludes(name));
        let templated_groups: BTreeSet<String> = templated.iter().map(|crd| crd.resource_group().to_owned()).collect();
        let all = selection.copied.values().chain(selection.staying.iter().map(|(crd, _)| crd));
        let plain =
            all.filter(|crd| crd.origin.place != Place::Template && templated_groups.contains(crd.resource_group()));
        Ok(Data {
            plain_crds: plain.map(|crd| crd.name().to_owned()).collect(),
            release: format!("{}/{}", renders.options.namespace, renders.options.name),
            home: home.to_owned(),
            copies: selection
                .copied
                .par_iter()
                .map(|(name, crd)| ((*name).to_owned(), normaliser.digest(*crd)))
                .collect(),
            texts: self.texts(selection, crds),
            services: services(selection, normaliser, &sources),
            sources,
            shared_groups: crd::SHARED_GROUPS.map(str::to_owned).into(),
            exclude: Data::exclude_pattern(&config.exclude),
            excluded_templates: excluded.map(str::to_owned).collect(),
            templated_groups,
            wrapper: wrapped.map(|key| wrapper(renders.chart, key)).transpose()?,
        })
    }

    /// `crds.enable` as the package's values: those that the chart leaves unset, and those that it sets otherwise.
    pub(super) fn enabling_values(&self, renders: &DraftRenders<'_>) -> Result<(Value, Value)> {
        let (mut unset, mut set) = (json!({}), json!({}));
        let defaults = renders.chart.default_values()?;
        for (path, value) in renders.held_as.scope(&self.kptfile.crds.enable.clone().into()).leaves() {
            match defaults.lookup(&path) {
                None => set_at(&mut unset, &path, value.clone()),
                Some(present) if present != value => set_at(&mut set, &path, value.clone()),
                Some(_) => {}
            }
        }
        Ok((unset, set))
    }

    /// What upstream did with the CRDs that only `crds.enable` renders.
    fn delivery_when_enabled(&self) -> Delivery {
        let was_on = !self.kptfile.crds.disable.is_empty() && self.predecessor != Predecessor::Copies;
        if was_on { Delivery::Template } else { Delivery::Extra }
    }

    /// Each template as the release's values render it, and then as `crds.enable` does.
    fn template_sources(&self, renders: &DraftRenders<'_>, edits: &Edits) -> Result<Vec<KeeperSource>> {
        let family = templates::without_packages(renders.chart)?;
        let mut all = templates::with_crds(renders.chart)?;
        all.extend(Crd::among(renders.all).map(|crd| crd.origin.file.clone()));
        let (unset, set) = self.enabling_values(renders)?;
        let (mut as_given, mut enabled) = (Vec::new(), Vec::new());
        for member in &family {
            // Aliases share one copy of a chart's files, so an edit for one is an edit for all.
            let aliases = || family.iter().filter(|other| std::ptr::eq(other.chart.files(), member.chart.files()));
            let paths = || member.chart.templates().map(|(path, _)| path);
            let is_stripped = |path: &&str| aliases().any(|alias| edits.contains_key(&alias.rendered_path(path)));
            let stripped: Vec<String> = paths().filter(is_stripped).map(strip::hidden).collect();
            let plain = paths().filter(|path| !is_stripped(path) && all.contains(&member.rendered_path(path)));
            let plain: Vec<String> = plain.map(str::to_owned).collect();

            let source = |files, origin| KeeperSource {
                chart: member.rendered_path(""),
                files,
                origin,
                ..KeeperSource::default()
            };
            let (defaults, overrides) = (values_for(member, &unset), values_for(member, &set));
            if !defaults.is_empty() || !overrides.is_empty() {
                let files = [&plain[..], &stripped].concat();
                enabled.push(KeeperSource { defaults, overrides, ..source(files, self.delivery_when_enabled()) });
            }
            as_given.push(source(plain, Delivery::Upstream));
            as_given.push(KeeperSource { is_stripped: true, ..source(stripped, Delivery::Template) });
        }
        as_given.sort_by_key(|source| source.origin);
        Ok(as_given.into_iter().chain(enabled).filter(|source| !source.files.is_empty()).collect())
    }

    /// The copies that are the only text of their CRD which a template can reach.
    fn copy_sources(
        &self,
        renders: &DraftRenders<'_>,
        selection: &Selection<'_>,
        home: &str,
    ) -> Result<Vec<KeeperSource>> {
        let switches = switches::candidates(renders.chart, &renders.chart.default_values()?)?;
        let closed: Vec<&str> = switches.iter().filter(|it| !it.current).flat_map(|it| it.subcharts()).collect();
        let is_among = |objects: &[Object], crd: Crd<'_>| objects.iter().any(|it| std::ptr::eq(it, crd.object()));
        let mut files: BTreeMap<(Delivery, &str), Vec<String>> = BTreeMap::new();
        for crd in selection.copied.values().copied() {
            let (file, is_template) = (&crd.object().origin.file, crd.origin.place == Place::Template);
            let is_installed = is_among(renders.installed, crd);
            let is_in_chart = is_installed || is_among(renders.all, crd);
            let group = match (is_in_chart, is_template) {
                (false, true) => (Delivery::Extra, ""),
                (false, false) => (Delivery::File, ""),
                (true, true) if is_installed || !closed.iter().any(|folder| file.starts_with(folder)) => continue,
                (true, true) => (self.delivery_when_enabled(), ""),
                (true, false) if is_installed => (Delivery::File, split_at_chart(file).0),
                (true, false) => (Delivery::File, ""),
            };
            files.entry(group).or_default().push(format!("crds/{}.yaml", crd.name()));
        }
        let source = |((origin, needs), files): ((Delivery, &str), Vec<String>)| KeeperSource {
            chart: home.to_owned(),
            files,
            needs: needs.to_owned(),
            origin,
            ..KeeperSource::default()
        };
        Ok(files.into_iter().map(source).collect())
    }

    /// The texts that the keeper need not parse without a cluster, which is most of a render's time.
    fn texts(&self, selection: &Selection<'_>, crds: &[PlacedCrd]) -> BTreeMap<String, String> {
        // A label may hold the chart's version, and raising that by hand must need no sync.
        let has_own_version =
            self.kptfile.layout == Layout::Own || (self.kptfile.layout == Layout::Fork && self.kptfile.editable);
        let templated = selection.copied.values().filter(|crd| crd.origin.place == Place::Template && !has_own_version);
        let in_files = selection.staying.iter().map(|(crd, _)| crd).filter(|crd| crd.origin.place == Place::CrdsFolder);
        let originals = templated.chain(in_files).filter_map(|crd| Some((crd.object().text.as_deref()?, crd.name())));
        let copies = crds.iter().filter_map(|crd| Some((crd.text.as_deref()?.strip_prefix("---")?, crd.name.as_str())));
        originals.chain(copies).map(|(text, name)| (Digest::of(text.trim()).to_string(), name.to_owned())).collect()
    }
}

/// The files that stay in some chart's `crds/`, whether or not that chart is turned on now.
fn file_sources(renders: &DraftRenders<'_>, selection: &Selection<'_>, edits: &Edits) -> Result<Vec<KeeperSource>> {
    let has_more = |file: &str| selection.staying.iter().any(|(crd, _)| crd.origin.file == file);
    let is_copy = |file: &str| {
        Crd::among(renders.installed).any(|crd| crd.origin.file == file && selection.copied.contains_key(crd.name()))
    };
    let mut sources = Vec::new();
    for member in templates::without_packages(renders.chart)? {
        let stays = |path: &&String| {
            let file = member.rendered_path(path);
            path.starts_with("crds/")
                && is_manifest(path)
                && (has_more(&file) || !(is_copy(&file) || edits.contains_key(&file)))
        };
        let files: Vec<String> = member.chart.files().keys().filter(stays).cloned().collect();
        if !files.is_empty() {
            sources.push(KeeperSource {
                chart: member.rendered_path(""),
                files,
                origin: Delivery::File,
                ..KeeperSource::default()
            });
        }
    }
    Ok(sources)
}

/// The part of the package's values that one of its charts sees.
fn values_for(member: &FamilyMember<'_>, values: &Value) -> Map<String, Value> {
    let mut own = values.at(&member.keys).as_object().cloned().unwrap_or_default();
    for depth in 0..member.keys.len() {
        own.extend(values.at(&member.keys[..depth]).get("global").map(|it| ("global".to_owned(), it.clone())));
    }
    own
}

/// The Service of each copy that `sync` has pointed somewhere, or that no template gives for another release.
fn services(
    selection: &Selection<'_>,
    normaliser: &Normaliser<'_>,
    sources: &[KeeperSource],
) -> BTreeMap<String, Value> {
    let mut services = BTreeMap::new();
    for crd in selection.copied.values().copied() {
        let Some(original) = crd.conversion_client().and_then(|client| client.get("service")) else { continue };
        let file = format!("crds/{}.yaml", crd.name());
        let is_frozen = sources.iter().any(|it| it.origin != Delivery::File && it.files.contains(&file));
        let service = normaliser.client(crd)["service"].take();
        if is_frozen || service != *original {
            for known in [original, &service] {
                let id = format!("{}/{}/{}", crd.name(), known["namespace"].text(), known["name"].text());
                services.insert(id, service.clone());
            }
        }
    }
    services
}

fn wrapper(chart: &Chart, key: &str) -> Result<Wrapper> {
    let keys_of = |chart: &Chart| -> Result<BTreeSet<String>> {
        Ok(chart.values()?.entries().map(|(key, _)| key.to_owned()).chain(chart.keys_named()).collect())
    };
    let mut wrapper = Wrapper { key: key.to_owned(), own_keys: keys_of(chart)?, ..Wrapper::default() };
    wrapper.own_keys.extend(["global", TAGS, keeper::SETTINGS, keeper::SUBCHART].map(str::to_owned));
    for subchart in chart.subcharts()? {
        wrapper.own_keys.insert(subchart.key().to_owned());
        if subchart.key() == key {
            let defaults = crate::helm::chart::values::merged([&subchart.chart.values()?, &chart.values()?[key]]);
            for tag in subchart.chart.metadata.dependencies.iter().flat_map(|it| it.entry["tags"].texts()) {
                wrapper.tags.insert(tag.to_owned(), defaults[TAGS][tag].as_bool().unwrap_or(true));
            }
            wrapper.needs_name =
                key != subchart.chart.name() && chart.values()?[key]["nameOverride"] == subchart.chart.name();
        } else if subchart.chart.is_library() {
            // A library's templates run with the values of the chart that includes them.
            wrapper.own_keys.extend(keys_of(&subchart.chart)?);
        }
    }
    Ok(wrapper)
}
