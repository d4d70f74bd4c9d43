//! `init` with no source: describes the package that is in `chart/`, and changes none of its files.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};

use super::kptfile_text::Settings;
use super::{InitOptions, find_switches, plan_where_it_fits, warn_of_secrets};
use crate::chart::values::{self, TAGS};
use crate::chart::{Chart, Dependency, Files, Subchart, is_manifest};
use crate::context::Context;
use crate::crd::{Crd, switches};
use crate::error::problem;
use crate::kube::value::nested;
use crate::package::plan::{self, SyncOptions, digest_of, objects_of};
use crate::package::tree::{Tree, in_chart};
use crate::package::upstream::ALIAS;
use crate::package::{FilesFormat, KPTFILE, LOCK, LOCK_VERSION, Layout, Lock, LockedCrd, Upstream};
use crate::release::probe::Probe;
use crate::render::Helm;
use crate::source::kpt;
use crate::source::version::{satisfies, without_v};
use crate::source::{Fetcher, Origin, Pin, Policy, SourceSpec};

const ANY_VERSION: &str = ">=0.0.0-0";

/// The upstream that a package turns out to have.
struct Found {
    /// For `kptfile`.
    spec: SourceSpec,
    pin: Pin,
    chart: Chart,
    held_as: Upstream,
}

pub fn adopt(
    context: &Context,
    helm: &Helm,
    fetcher: &Fetcher,
    tree: &mut Tree,
    options: &InitOptions,
) -> Result<Lock> {
    if tree.get(&in_chart("Chart.yaml")).is_none() {
        bail!(problem(
            format!("there is no chart in {} to adopt", tree.shown("chart")),
            "name a source, as in `crdpack init CHART --repo URL --version VERSION`"
        ));
    }
    let chart = tree.chart()?;
    let upstream = match tree.kpt_origin(kpt::OF_CHART)?.filter(|_| options.layout != Some(Layout::Wrap)) {
        Some(origin) => forked(context, fetcher, &origin)
            .with_context(|| format!("cannot get {}, which {} names", origin.at(&origin.git_ref), kpt::OF_CHART))?,
        None => wrapped(fetcher, &chart)?,
    };
    if options.layout == Some(Layout::Crds) {
        bail!(problem(
            "an adopted chart keeps its templates",
            "for a package of CRDs alone, name a source, in a new folder"
        ));
    }
    let render = options.render.options(context, chart.name(), None)?;
    let mut settings = Settings::new(options, &render, upstream.spec.clone(), upstream.chart.version())?;
    settings.layout = upstream.held_as.layout();
    settings.suffix = settings.suffix.or_else(|| suffix_of(chart.version()));

    let (hand_copied, rest): (Files, Files) =
        chart.files().clone().into_iter().partition(|(path, _)| path.starts_with("crds/") && is_manifest(path));
    settings.render_only = options.render_only(render.supplied_values()?)?;
    warn_of_secrets(context, &json!(settings.render_only.values), KPTFILE);
    if let Some(key) = upstream.held_as.key().filter(|_| !settings.render_only.values.is_empty()) {
        // That key marks them as the package's values.
        settings.render_only.values.entry(key).or_insert(json!({}));
    }
    let render = render.with_render_only(settings.render_only.of_package(&context.dir, &upstream.held_as)?);

    // A CRD that the chart's values turn off, and that nobody copied, is another package's.
    let copies = objects_of(&hand_copied)?;
    let was_copied = |crd: Crd<'_>| Crd::among(&copies).any(|copy| copy.name() == crd.name());
    let whole = with_upstream(rest, &upstream)?;
    let probe = Probe::adding(helm, &whole, &render, &was_copied)?;
    let found = find_switches(context, &whole, &probe, &mut settings)?;
    values::merge(&mut settings.enable, &found.turned_on);
    if let Some(key) = upstream.held_as.key() {
        let of_upstream = |ours: &Value| {
            let tags = ours.get(TAGS).map(|tags| nested(&[TAGS], tags.clone()));
            values::merged([&ours[key]].into_iter().chain(&tags))
        };
        (settings.enable, settings.disable) = (of_upstream(&settings.enable), of_upstream(&settings.disable));
    }

    // A chart that can render its CRDs is their one source; otherwise the folder that kpt copied is.
    let mut replaceable: Vec<String> = Crd::among(&probe.objects).map(|crd| crd.name().to_owned()).collect();
    let crds_origin = tree.kpt_origin(kpt::OF_CRDS)?;
    let keeps_origin = crds_origin.as_ref().filter(|_| replaceable.is_empty());
    if let Some(origin) = keeps_origin {
        settings.sources.push(crd_source(context, origin, &upstream));
    }
    if settings.layout == Layout::Fork {
        replaceable
            .extend(Crd::among(&objects_of(&plan::fork::crd_files(&upstream.chart))?).map(|crd| crd.name().to_owned()));
    }
    let origin_crds =
        crds_origin.iter().filter_map(|origin| plan::original_crds(fetcher, origin)).flatten().collect::<Vec<_>>();
    replaceable.extend(Crd::among(&origin_crds).map(|crd| crd.name().to_owned()));

    let mut lock = new_lock(fetcher, &chart, &upstream, settings.layout)?;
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

    // A trial, only to choose the location. Whatever stops it is for `sync` to report.
    let trial = SyncOptions { force: true, only_checking: true, ..SyncOptions::default() };
    let _ = plan_where_it_fits(context, helm, fetcher, tree, &mut settings, &trial, Some(&lock));
    tree.discard_changes();
    tree.write(KPTFILE, settings.to_text());
    tree.write(LOCK, lock.to_text()?);
    tree.ignore_dist()?;
    tree.commit(context)?;
    let how = if settings.layout == Layout::Wrap { "wrapper" } else { "fork" };
    context.status(
        "Adopted",
        format!(
            "chart/ as a {how} of {} {}; next, run `crdpack sync`",
            upstream.chart.name(),
            upstream.chart.version()
        ),
    );
    if !lock.adopted.is_empty() {
        context.note(
            "live clusters got their CRDs from a plain crds/ folder, so no release owns them. Give each cluster's first \
             `helm upgrade` to the synced package --take-ownership, and on Helm 4 --force-conflicts; Flux does both by itself",
        );
    }
    Ok(lock)
}

fn wrapped(fetcher: &Fetcher, chart: &Chart) -> Result<Found> {
    let vendored = |dependency: &Dependency| {
        chart.subcharts().map(|all| all.iter().find(|subchart| subchart.chart.name() == dependency.name))
    };
    let mut ranked = Vec::new();
    for dependency in chart.metadata.dependencies.iter().filter(|dependency| !dependency.repository.is_empty()) {
        let subchart = vendored(dependency)?.map(|subchart| &subchart.chart);
        if !subchart.is_some_and(Chart::is_library) {
            let has_crds = subchart.map(switches::definitions_in).transpose()?.is_some_and(|count| count > 0);
            ranked.push(((dependency.key() == ALIAS, dependency.name == chart.name(), has_crds), dependency));
        }
    }
    ranked.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
    let dependency = match ranked[..] {
        [(_, only)] => only,
        [(first, best), (second, _), ..] if first > second => best,
        [] => bail!(problem(
            "cannot tell what chart/ packages: no Kptfile names an upstream, and no dependency has a `repository`",
            "write kptfile by hand and run `crdpack sync`, or move chart/ away and give `crdpack init` a source"
        )),
        _ => bail!(problem(
            "cannot tell what chart/ packages: it has no Kptfile, and no one dependency stands out",
            "give the dependency that is upstream `alias: upstream`, or write kptfile by hand and run `crdpack sync`"
        )),
    };
    let held_as =
        Upstream::find(Layout::Wrap, &chart.metadata.dependencies, &dependency.name).context("it is listed")?;
    let mut spec = SourceSpec::for_dependency(dependency)?.unwrap_or_default();
    let present = vendored(dependency)?.filter(|subchart| satisfies(subchart.chart.version(), &dependency.version));
    let locked = present.map(|subchart| plan::vendored_pin(fetcher, chart, subchart, &spec)).transpose()?.flatten();
    let mut fetched = fetcher.chart(&spec, locked.as_ref(), Policy::default())?;
    spec.version = Some(fetched.chart.version().to_owned());
    fetched.pin.source = spec.clone();
    Ok(Found { spec, pin: fetched.pin, chart: fetched.chart, held_as })
}

/// The pin is of what the fork was really copied from, which a bump merges against.
/// `kptfile` gets the pattern of tags that hold the chart versions that they name.
fn forked(context: &Context, fetcher: &Fetcher, origin: &kpt::Origin) -> Result<Found> {
    let fetch = |git_ref: &str| {
        fetcher.chart(&SourceSpec { version: Some(ANY_VERSION.into()), ..origin.at(git_ref) }, None, Policy::default())
    };
    let by_ref = fetch(&origin.git_ref);
    let copied = match origin.commit.as_deref() {
        Some(commit) if by_ref.as_ref().ok().and_then(|fetched| fetched.pin.commit.as_deref()) != Some(commit) => {
            let known = fetcher.has_commit(&origin.repo, commit)?;
            let (reference, taken) =
                (&origin.git_ref, if known { "the commit" } else { "the ref, since the repository lacks the commit" });
            context
                .warn(format!("{}: the ref {reference} is not at the commit {commit}; using {taken}", kpt::OF_CHART));
            if known { fetch(commit)? } else { by_ref? }
        }
        _ => by_ref?,
    };
    let version = copied.chart.version();
    let exact = SourceSpec { version: Some(version.to_owned()), ..copied.pin.source.clone() };
    let tag = match exact.following(version) == exact {
        true => fetcher.tag_for_version(&exact, version)?,
        false => exact.git_ref.clone(),
    };
    let tagged = tag
        .map(|tag| fetcher.chart(&SourceSpec { git_ref: Some(tag), ..exact.clone() }, None, Policy::default()))
        .transpose()?;
    let pin = match tagged.filter(|tagged| tagged.pin.content == copied.pin.content) {
        Some(tagged) => tagged.pin,
        None => Pin { source: exact, ..copied.pin },
    };
    let spec = pin.source.following(version);
    if spec.git_ref.as_deref() != Some(&origin.git_ref) && !origin.git_ref.contains(without_v(version)) {
        context.note(format!(
            "{} holds chart version {version}, so kptfile says `ref: {}`",
            origin.git_ref,
            spec.git_ref.as_deref().unwrap_or_default()
        ));
    }
    Ok(Found { spec, pin, chart: copied.chart, held_as: Upstream::Fork })
}

/// CRDs from the chart's own repository follow the chart's ref, however they were pinned.
fn crd_source(context: &Context, origin: &kpt::Origin, upstream: &Found) -> SourceSpec {
    let is_same_repository = match upstream.spec.origin() {
        Origin::Git(url) => url.trim_end_matches(".git") == origin.repo.trim_end_matches(".git"),
        Origin::Repo { .. } | Origin::Oci(_) | Origin::Url(_) | Origin::Path(_) => false,
    };
    if is_same_repository {
        return SourceSpec { git_ref: upstream.spec.git_ref.clone(), ..origin.at("") };
    }
    let source = origin.at(&origin.git_ref).following(upstream.chart.version());
    if source.git_ref.as_deref() == Some(&origin.git_ref) {
        context.warn(format!(
            "the CRDs' ref {} does not follow the chart's version; if it should, write it with {{version}} in kptfile",
            origin.git_ref
        ));
    }
    source
}

/// A wrapper may not have vendored its upstream yet.
fn with_upstream(mut files: Files, upstream: &Found) -> Result<Chart> {
    let chart = Chart::new(files.clone())?;
    let is_present = |name: &str| chart.subcharts().map(|all| all.iter().any(|subchart| subchart.chart.name() == name));
    if upstream.held_as.layout() == Layout::Wrap && !is_present(upstream.chart.name())? {
        files.extend(
            upstream
                .chart
                .files()
                .iter()
                .map(|(path, bytes)| (format!("charts/{}/{path}", upstream.chart.name()), bytes.clone())),
        );
    }
    Chart::new(files)
}

/// Pins the vendored archives as they are, which also makes them crdpack's to replace.
fn new_lock(fetcher: &Fetcher, chart: &Chart, upstream: &Found, layout: Layout) -> Result<Lock> {
    let (mut dependencies, mut files) = (Vec::new(), BTreeMap::new());
    for subchart @ Subchart { dependency, path, .. } in chart.subcharts()? {
        let Some(spec) = dependency
            .as_ref()
            .map(SourceSpec::for_dependency)
            .transpose()?
            .flatten()
            .filter(|spec| spec.own_path().is_none())
        else {
            continue;
        };
        let Some(pin) = plan::vendored_pin(fetcher, chart, subchart, &spec)? else { continue };
        files.insert(in_chart(path), pin.sha256);
        let is_current = satisfies(subchart.chart.version(), spec.version.as_deref().unwrap_or(ANY_VERSION));
        if is_current && Some(subchart.key()) != upstream.held_as.key() && !dependencies.contains(&pin) {
            dependencies.push(pin);
        }
    }
    let (sources, crds, stripped, adopted) = Default::default();
    Ok(Lock {
        version: LOCK_VERSION,
        files_format: FilesFormat::NEWEST,
        layout,
        synced: None,
        upstream: upstream.pin.clone(),
        dependencies,
        sources,
        crds,
        stripped,
        files,
        adopted,
    })
}

/// `bb` of `1.3.1-bb.1`.
fn suffix_of(version: &str) -> Option<String> {
    let (suffix, revision) = version.rsplit_once('-')?.1.split_once('.')?;
    (revision.parse::<u32>().is_ok() && !["alpha", "beta", "rc", "pre", "dev"].contains(&suffix))
        .then(|| suffix.to_owned())
}
