//! Starts a package: finds its CRD switches, chooses where the CRDs go, and writes `kptfile`.

mod adopt;
mod kptfile_text;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::{Value, json};

pub use adopt::adopt;

use self::kptfile_text::Settings;
use super::target::RenderFlags;
use crate::chart::{Chart, values};
use crate::checks::{RELEASE_LIMIT, release_size};
use crate::context::Context;
use crate::crd::{Crd, Route, switches};
use crate::error::problem;
use crate::kube::value::remove_at;
use crate::kube::{Lookup, yaml};
use crate::package::plan::{self, Plan, SyncOptions};
use crate::package::tree::{Tree, in_chart};
use crate::package::upstream::ALIAS;
use crate::package::{CrdLocation, KPTFILE, Kptfile, Layout, Lock};
use crate::release::probe::{Probe, describe_unrendered, why_not_frozen};
use crate::render::{Helm, RenderOptions};
use crate::source::{FetchedChart, Fetcher, Policy, SourceSpec};
use crate::text::some_of;

#[derive(Debug, Clone, clap::Args)]
pub struct InitOptions {
    /// A chart's name (with --repo), oci://…, an archive's URL or path, a folder, or REPO.git/DIR@REF.
    /// Without it, the package that is already in chart/ is adopted
    pub source: Option<String>,
    /// The Helm repository: a URL, a folder that holds an index.yaml, or @NAME from `helm repo add`
    #[arg(long, value_name = "URL", requires = "source")]
    pub repo: Option<String>,
    /// The chart's version [default: the newest]
    #[arg(long)]
    pub version: Option<String>,
    /// How chart/ holds upstream [default: wrap]
    #[arg(long, value_enum)]
    pub layout: Option<Layout>,
    /// Where the CRDs go [default: chart, unless they cannot fit]
    #[arg(long, value_enum)]
    pub location: Option<CrdLocation>,
    /// A further source of CRDs: REPO.git/DIR@REF, a bundle's URL, or a path; {version} is upstream's
    #[arg(long = "crds", value_name = "SOURCE")]
    pub crd_sources: Vec<String>,
    /// Version the package as UPSTREAM-SUFFIX.N, such as 1.3.1-bb.0 for `bb`
    #[arg(long, value_parser = Kptfile::parse_suffix)]
    pub suffix: Option<String>,
    /// Take an archive whose digest is not the one in the repository's index, and record that in the lock
    #[arg(long)]
    pub accept_digest: bool,
    #[command(flatten)]
    pub render: RenderFlags,
}

pub fn create(
    context: &Context,
    helm: &Helm,
    fetcher: &Fetcher,
    tree: &mut Tree,
    source: &str,
    options: &InitOptions,
) -> Result<Lock> {
    if tree.get(&in_chart("Chart.yaml")).is_some() {
        bail!(problem(
            format!("{} already holds a chart", tree.shown("chart")),
            "run `crdpack init` with no source to adopt it"
        ));
    }

    let policy = Policy { refresh: false, accept_digest: options.accept_digest };
    let asked = SourceSpec::from_argument(source, options.repo.as_deref(), options.version.as_deref())?;
    let mut upstream =
        fetcher.chart(&asked.with_version(options.version.as_deref().unwrap_or("{version}")), None, policy)?;
    let render = options.render.options(context, upstream.chart.name(), None)?;
    let kept = of_upstream(render.supplied_values()?, &upstream.chart)?;
    let render = render.with_only(kept.clone());
    let mut settings = Settings::new(options, &render, asked, upstream.chart.version())?;

    if options.layout.is_none() && !upstream.chart.can_be_subchart() {
        context
            .note("upstream's values schema forbids `global`, which Helm gives every subchart, so the layout is fork");
        settings.layout = Layout::Fork;
    }
    upstream.pin.source = settings.upstream.with_version(upstream.chart.version());
    let whole = plan::with_dependencies(fetcher, &upstream, &[], policy)?.0;
    let found = find_switches(context, helm, &whole.chart, &render, &mut settings)?;
    if found.crds.is_empty() && settings.sources.is_empty() {
        explain_no_crds(context, fetcher, &upstream, &found);
    } else if !found.unrendered.is_empty() {
        let unrendered = describe_unrendered(&found.unrendered);
        context.note(format!("{unrendered}; to ship them, add the values that render them to `crds.enable`"));
    }

    let sync_options =
        SyncOptions { policy, initial_values: kept, known_upstream: Some(upstream.pin), ..SyncOptions::default() };
    let plan = plan_where_it_fits(context, helm, fetcher, tree, &mut settings, &sync_options, &render)?;
    if plan.routes.values().any(|route| *route == Route::Keeper) && !found.silenced.is_empty() {
        context.note(format!(
            "these upstream values no longer affect the CRDs at install time: {}",
            some_of(&found.silenced, 16)
        ));
    }
    plan::commit(context, tree, &plan)?;
    context.status("Created", format!("{}; next, run `crdpack package`", tree.shown(KPTFILE)));
    Ok(plan.lock)
}

/// Values may be given as the wrapper will have them, which is how every later command takes them.
fn of_upstream(mut supplied: Value, upstream: &Chart) -> Result<Value> {
    if supplied[ALIAS].is_object()
        && upstream.values()?.get(ALIAS).is_none()
        && let Some(inner) = remove_at(&mut supplied, &[ALIAS])
    {
        values::merge(&mut supplied, &inner);
    }
    Ok(supplied)
}

struct Found {
    crds: Vec<String>,
    named_switches: Vec<String>,
    /// Files with CRDs that no switch of their own renders.
    unrendered: Vec<String>,
    /// Values that only the CRD templates which are now off read.
    silenced: Vec<String>,
}

/// Fills in `enable` and `disable`, as values of `chart`.
fn find_switches(
    context: &Context,
    helm: &Helm,
    chart: &Chart,
    render: &RenderOptions,
    settings: &mut Settings,
) -> Result<Found> {
    let probe = Probe::new(helm, chart, render)?;
    probe.describe_enabled().into_iter().for_each(|enabled| context.note(enabled));
    let unmovable = probe.with_generated_ca()?;
    unmovable.iter().for_each(|name| context.note(format!("leaving with upstream {}", why_not_frozen(name))));
    let disabled = probe.disable(&unmovable)?;
    settings.enable = values::merged([&probe.enabled, &disabled.reverse]);
    settings.disable = disabled.values;
    if settings.disable != json!({}) {
        context.status(
            "Found",
            format!("that {} turns off the CRDs and removes nothing else", values::describe(&settings.disable)),
        );
        disabled.side_effects.iter().for_each(|effect| context.note(format!("that also changes {effect}")));
    } else if probe.enabled != json!({}) && settings.location.is_none() && settings.sources.is_empty() {
        // Only in place are the values that turn the CRDs on written to the chart.
        settings.location = Some(CrdLocation::InPlace);
    }

    let still_rendered: BTreeSet<&str> = disabled.objects.iter().map(|object| object.origin.file.as_str()).collect();
    let files = Crd::among(&probe.objects)
        .map(|crd| crd.object().origin.file.as_str())
        .filter(|file| !still_rendered.contains(file));
    let mut silenced = switches::read_only_by(chart, &files.collect())?;
    silenced.retain(|path| settings.disable.lookup(&path.iter().map(String::as_str).collect::<Vec<_>>()).is_none());
    Ok(Found {
        crds: Crd::among(&probe.objects).map(|crd| crd.name().to_owned()).collect(),
        named_switches: probe.named_switches().collect(),
        unrendered: switches::unrendered(chart, &probe.objects)?,
        silenced: silenced.iter().map(|path| path.join(".")).collect(),
    })
}

fn explain_no_crds(context: &Context, fetcher: &Fetcher, upstream: &FetchedChart, found: &Found) {
    let (name, switches) = (upstream.chart.name(), &found.named_switches);
    if !found.unrendered.is_empty() {
        let values = if switches.is_empty() { String::new() } else { format!(" (see {})", some_of(switches, 6)) };
        return context.warn(format!(
            "{name} renders no CRD, but has some in {}: a hook or the operator may install them. To ship them, put the \
             values that render them{values} in `crds.enable`, or name the files in `crds.sources`",
            some_of(&found.unrendered, 3)
        ));
    }
    if switches.is_empty() {
        return context.note(format!("{name} has no CRDs"));
    }
    context.warn(format!(
        "{name} has values for CRDs ({}) but no CRDs: its publisher may add them only when it builds a release",
        some_of(switches, 3)
    ));
    let source = &upstream.pin.source;
    // This is only advice, so a search that fails is passed over.
    let folders = fetcher.crd_folders(source).unwrap_or_default();
    match folders.first() {
        Some(best) => {
            let entry = SourceSpec {
                directory: Some(best.clone()),
                version: None,
                ..source.following(upstream.chart.version())
            };
            context.note(format!(
                "the repository has CRD files in {}. To ship them, put this under `crds:` in kptfile and run `crdpack sync`:\n  sources:\n    - {}",
                some_of(&folders, 4),
                yaml::inline(&json!(entry))
            ));
        }
        None => context.note("name where they are with `crds.sources` in kptfile, and run `crdpack sync`"),
    }
}

/// Plans with each location in turn until the release fits in its Secret.
fn plan_where_it_fits(
    context: &Context,
    helm: &Helm,
    fetcher: &Fetcher,
    tree: &mut Tree,
    settings: &mut Settings,
    options: &SyncOptions,
    render: &RenderOptions,
) -> Result<Plan> {
    let chosen = settings.location.is_some();
    let render = render.with_only(Value::Null);
    loop {
        tree.discard_changes();
        tree.write(KPTFILE, settings.to_text());
        let plan = plan::plan(context, fetcher, tree, options)?;
        if chosen || !plan.routes.values().any(|route| *route == Route::Keeper) {
            return Ok(plan);
        }
        let Some(size) = overflow(helm, &tree.chart()?, &render)? else { return Ok(plan) };
        let (next, why) = match settings.location.unwrap_or_default() {
            CrdLocation::Chart => {
                (CrdLocation::Subchart, "in chart/crds, so they go in a subchart, whose files Helm does not store")
            }
            CrdLocation::Subchart if settings.sources.is_empty() => {
                (CrdLocation::InPlace, "even in a subchart, so they stay in place")
            }
            _ => return Ok(plan),
        };
        context.note(format!(
            "the release would take {} kB of its Secret's {} kB with the CRDs {why}",
            size / 1000,
            RELEASE_LIMIT / 1000
        ));
        settings.location = Some(next);
    }
}

/// The size of the release's Secret, if it may not fit.
fn overflow(helm: &Helm, chart: &Chart, render: &RenderOptions) -> Result<Option<usize>> {
    let size = release_size(chart, &Value::Null, &helm.render(chart, render)?);
    // The estimate is good to 5%.
    Ok((size > RELEASE_LIMIT / 100 * 95).then_some(size))
}
