//! `init` with no source: describes the package that is in `chart/`, and changes none of its files.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::kptfile_text::NewKptfile;
use super::origin::{self, ANY_VERSION, Found};
use super::{InitOptions, find_switches, plan_where_it_fits, spare_crds_folder, warn_of_secrets};
use crate::crd::Crd;
use crate::crd::templates::{Reads, reads_crds_folder};
use crate::helm::chart::values::{self, TAGS};
use crate::helm::chart::{Chart, Files, Subchart, is_manifest};
use crate::helm::render::Helm;
use crate::package::plan::{self, SyncOptions, digest_of, objects_of};
use crate::package::tree::{Tree, in_chart};
use crate::package::{
    CrdLocation, KPTFILE, LOCK, LOCK_VERSION, Layout, Lock, LockedCrd, Predecessor, Upstream, adoption, git_attributes,
};
use crate::release::probe::Probe;
use crate::report::Report;
use crate::source::kpt;
use crate::source::version::{satisfies, without_v};
use crate::source::{Fetcher, Policy, SourceKind, SourceSpec};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::value::nested;

pub fn adopt(
    context: &Context,
    helm: &Helm,
    fetcher: &Fetcher,
    tree: &mut Tree,
    options: &InitOptions,
) -> Result<Report> {
    if tree.get(&in_chart("Chart.yaml")).is_none() {
        let help = match context.path("Chart.yaml").exists() {
            true => "this folder is a chart itself: put it in a folder named chart, and run `crdpack init` beside that",
            false => "name a source, as in `crdpack init CHART --repo URL --version VERSION`",
        };
        bail!(problem(format!("there is no {} to adopt", tree.shown("chart/Chart.yaml")), help));
    }
    let chart = tree.chart()?;
    if options.layout == Some(Layout::Crds) {
        bail!(problem(
            "an adopted chart keeps its templates",
            "for a package of CRDs alone, name a source, in a new folder"
        ));
    }
    let render = options.render.options(context, chart.name(), None)?;
    let upstream = origin::find(context, fetcher, tree, options.layout)?;
    let (upstream, held_as) = (upstream.as_ref(), upstream.as_ref().map_or(&Upstream::Own, |it| &it.held_as));
    let own_version = without_v(chart.metadata.app_version.as_deref().unwrap_or(chart.version()));
    let version = upstream.map_or(own_version, |it| it.chart.version());
    let mut settings = NewKptfile::new(options, &render, upstream.map(|it| it.spec.clone()), version)?;
    settings.layout = held_as.layout();
    settings.suffix = settings.suffix.or_else(|| suffix_of(chart.version()));

    let (hand_copied, rest): (Files, Files) =
        chart.files().clone().into_iter().partition(|(path, _)| path.starts_with("crds/") && is_manifest(path));
    settings.render_only = options.render_only(render.supplied_values()?)?;
    warn_of_secrets(context, &json!(settings.render_only.values), KPTFILE);
    if let Some(key) = held_as.key().filter(|_| !settings.render_only.values.is_empty()) {
        // That key marks them as the package's values.
        settings.render_only.values.entry(key).or_insert(json!({}));
    }
    let render = render.with_render_only(settings.render_only.of_package(&context.dir, held_as)?);

    // A CRD that the chart's values turn off, and that nobody copied, is another package's.
    let copies = objects_of(&hand_copied)?;
    let was_copied = |crd: Crd<'_>| Crd::among(&copies).any(|copy| copy.name() == crd.name());
    // A wrapper may not have vendored its upstream yet, nor a library that a template needs.
    // The pin of upstream spares a second download of it.
    let known = upstream.map(|it| it.pin.clone());
    let (whole, _) = plan::fetch_missing(fetcher, &Chart::new(rest)?, None, known.as_slice(), Policy::default())?;
    let probe = Probe::adding(helm, &whole, &render, &was_copied)?;
    let crds_origin = tree.kpt_origin(kpt::OF_CRDS)?;
    // The maintainer's own templates are rewritten only on request.
    if upstream.is_none() && crds_origin.is_none() && settings.sources.is_empty() {
        settings.location.get_or_insert(CrdLocation::InPlace);
    }
    if upstream.is_none() && settings.location == Some(CrdLocation::InPlace) {
        settings.strip = false;
    } else {
        find_switches(context, &whole, held_as.key(), &probe, &mut settings)?;
    }
    if let Some(key) = held_as.key() {
        let of_upstream = |ours: &Value| {
            let tags = ours.get(TAGS).map(|tags| nested(&[TAGS], tags.clone()));
            values::merged([&ours[key]].into_iter().chain(&tags))
        };
        (settings.enable, settings.disable) = (of_upstream(&settings.enable), of_upstream(&settings.disable));
    }

    // A chart that can render its CRDs is their one source; otherwise the folder that kpt copied is.
    let mut replaceable: Vec<String> = Crd::among(&probe.objects).map(|crd| crd.name().to_owned()).collect();
    let keeps_origin = crds_origin.as_ref().filter(|_| replaceable.is_empty());
    if let Some(origin) = keeps_origin {
        settings.sources.push(crd_source(context, origin, upstream, version));
    }
    if let Some(upstream) = upstream.filter(|_| settings.layout == Layout::Fork) {
        replaceable
            .extend(Crd::among(&objects_of(&plan::fork::crd_files(&upstream.chart))?).map(|crd| crd.name().to_owned()));
    }
    let origin_crds =
        crds_origin.iter().filter_map(|origin| plan::original_crds(fetcher, origin)).flatten().collect::<Vec<_>>();
    replaceable.extend(Crd::among(&origin_crds).map(|crd| crd.name().to_owned()));

    let mut lock = new_lock(context, fetcher, &chart, upstream, held_as)?;
    for (path, bytes) in hand_copied {
        let objects = objects_of(&Files::from([(path.clone(), bytes.clone())]))?;
        let unknown_origin = keeps_origin.is_some() && origin_crds.is_empty();
        if Crd::among(&objects).any(|crd| unknown_origin || replaceable.iter().any(|name| name == crd.name())) {
            lock.adopted.insert(in_chart(&path), digest_of(&bytes));
        }
        lock.crds.extend(Crd::among(&objects).map(|crd| {
            let storage_versions = crd.storage_version().map(str::to_owned).into_iter().collect();
            (
                crd.name().to_owned(),
                LockedCrd { digest: crd.api_digest(), installed_from: path.clone(), storage_versions },
            )
        }));
    }
    if let Some(bytes) = tree.get(kpt::OF_CRDS).filter(|_| keeps_origin.is_none() && !lock.adopted.is_empty()) {
        lock.adopted.insert(kpt::OF_CRDS.to_owned(), digest_of(bytes));
    }

    if lock.adopted.is_empty() {
        spare_crds_folder(context, &chart, &mut settings);
    } else {
        lock.replaces = Predecessor::Copies;
    }

    // A trial, only to choose the location. Whatever stops it is for `sync` to report.
    let trial = SyncOptions { force: true, only_checking: true, ..SyncOptions::default() };
    let (mut report, mut generated) = (plan::summary(&lock), Vec::new());
    let planned = plan_where_it_fits(context, fetcher, tree, &mut settings, &trial, Some(&lock));
    if let Ok(planned) = &planned {
        report.append(adoption::summary(context, tree, &chart, planned)?);
        generated = git_attributes::patterns(tree, &planned.lock);
    }
    tree.discard_changes();
    git_attributes::mark(context, tree, &generated)?;
    tree.write(KPTFILE, settings.to_text());
    tree.write(LOCK, lock.to_text()?);
    tree.ignore_dist()?;
    tree.commit(context)?;
    let kind = if settings.layout == Layout::Wrap { "wrapper" } else { "fork" };
    let how = match upstream {
        Some(Found { chart, .. }) => format!("a {kind} of {} {}", chart.name(), chart.version()),
        None => "a chart of your own, with no upstream".to_owned(),
    };
    let preview = if planned.is_ok() { ", which will do what follows" } else { "" };
    context.status("Adopted", format!("chart/ as {how}; next, run `crdpack sync`{preview}"));
    if generated.iter().any(|it| it.starts_with(&in_chart("crds/"))) && reads_crds_folder(&chart) != Reads::No {
        context.note("a template reads chart/crds, so `sync` needs --force once to put its copies there");
    }
    if !lock.adopted.is_empty() {
        context.note(
            "live clusters got their CRDs from a plain crds/ folder, so no release owns them. Give each cluster's first \
             `helm upgrade` that changes one --take-ownership, and on Helm 4 --force-conflicts; Flux does both by itself",
        );
    }
    Ok(report)
}

/// CRDs from the chart's own repository follow the chart's ref, however they were pinned.
fn crd_source(context: &Context, origin: &kpt::KptUpstream, upstream: Option<&Found>, version: &str) -> SourceSpec {
    let is_same_repository = |upstream: &&Found| match upstream.spec.origin() {
        SourceKind::Git(url) => url.trim_end_matches(".git") == origin.repo.trim_end_matches(".git"),
        SourceKind::Repo { .. } | SourceKind::Oci(_) | SourceKind::Url(_) | SourceKind::Path(_) => false,
    };
    if let Some(upstream) = upstream.filter(is_same_repository) {
        return SourceSpec { git_ref: upstream.spec.git_ref.clone(), ..origin.at("") };
    }
    let source = origin.at(&origin.git_ref).following(version);
    if source.git_ref.as_deref() == Some(&origin.git_ref) {
        context.warn(format!(
            "the CRDs' ref {} does not follow the chart's version; if it should, write it with {{version}} in kptfile",
            origin.git_ref
        ));
    }
    source
}

/// Pins the vendored archives as they are, which also makes them crdpack's to replace.
fn new_lock(
    context: &Context,
    fetcher: &Fetcher,
    chart: &Chart,
    upstream: Option<&Found>,
    held_as: &Upstream,
) -> Result<Lock> {
    let (mut dependencies, mut files) = (Vec::new(), BTreeMap::new());
    for subchart @ Subchart { dependency, path, .. } in chart.subcharts()? {
        let Some(spec) = dependency
            .as_ref()
            .map(SourceSpec::for_dependency)
            .transpose()?
            .flatten()
            .filter(|spec| spec.own_path().is_none_or(|folder| context.path(folder).exists()))
        else {
            continue;
        };
        let Some(pin) = plan::vendored_pin(fetcher, chart, subchart, &spec)? else { continue };
        files.insert(in_chart(path), pin.sha256);
        let is_current = satisfies(subchart.chart.version(), spec.version.as_deref().unwrap_or(ANY_VERSION));
        // A folder is packed afresh by each sync.
        if is_current
            && spec.own_path().is_none()
            && Some(subchart.key()) != held_as.key()
            && !dependencies.contains(&pin)
        {
            dependencies.push(pin);
        }
    }
    let (sources, crds, stripped, edited, adopted) = Default::default();
    Ok(Lock {
        version: LOCK_VERSION,
        layout: held_as.layout(),
        replaces: Predecessor::Adopted,
        synced: None,
        upstream: upstream.map(|it| it.pin.clone()),
        dependencies,
        sources,
        crds,
        stripped,
        files,
        edited,
        adopted,
    })
}

/// `bb` of `1.3.1-bb.1`.
fn suffix_of(version: &str) -> Option<String> {
    let (suffix, revision) = version.rsplit_once('-')?.1.split_once('.')?;
    (revision.parse::<u32>().is_ok() && !["alpha", "beta", "rc", "pre", "dev"].contains(&suffix))
        .then(|| suffix.to_owned())
}
