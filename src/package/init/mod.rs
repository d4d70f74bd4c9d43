//! Starts a package: finds its CRD switches, chooses where the CRDs go, and writes `kptfile`.

mod adopt;
mod crds_only;
mod kptfile_text;
mod location;
mod origin;
mod switches;

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Value, json};

pub use adopt::adopt;
pub use switches::{Switches, switches_of};

use self::kptfile_text::NewKptfile;
use self::location::plan_where_it_fits;
use self::switches::find_switches;
use super::target::RenderFlags;
use super::{bundle, git_attributes};
use crate::crd::templates::{Reads, reads_crds_folder};
use crate::crd::{Crd, Role};
use crate::helm::chart::{Chart, values};
use crate::helm::render::{Helm, likely_secrets};
use crate::package::keeper;
use crate::package::plan::{self, SyncOptions, SyncPlan};
use crate::package::tree::{Tree, in_chart};
use crate::package::upstream::ALIAS;
use crate::package::{CrdLocation, KPTFILE, Kptfile, Layout, RenderOnly};
use crate::release::probe::Probe;
use crate::report::Report;
use crate::source::{Fetcher, Policy, SourceSpec};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text::{count, some_of};
use crate::util::value::remove_at;

#[derive(Debug, Clone, clap::Args)]
pub struct InitOptions {
    /// A chart's name (with --repo), oci://…, an archive's URL or path, a folder, or REPO.git/DIR@REF.
    /// A YAML bundle or a kustomization gives a package of CRDs alone. Without a source, the package that is already in chart/ is adopted
    pub source: Option<String>,
    /// The Helm repository: a URL, a folder that holds an index.yaml, or @NAME from `helm repo add`
    #[arg(long, value_name = "URL", requires = "source")]
    pub repo: Option<String>,
    /// The chart's version [default: the newest]
    #[arg(long)]
    pub version: Option<String>,
    /// How chart/ holds upstream [default: fork, with no edits allowed; wrap with --suffix, --umbrella or --alias]
    #[arg(long, value_enum)]
    pub layout: Option<Layout>,
    /// Wrap upstream under this alias, whatever that renames
    #[arg(long, value_name = "NAME", requires = "source", conflicts_with = "crds_only", value_parser = parse_alias)]
    pub alias: Option<String>,
    /// Make a chart of upstream's CRDs alone; the same as --layout crds
    #[arg(long, conflicts_with = "layout", requires = "source")]
    pub crds_only: bool,
    /// Leave upstream's files as they are, and with them the CRDs that no value turns off
    #[arg(long)]
    pub no_strip: bool,
    /// Set values that are needed only to render; they go in kptfile, not in the chart
    #[arg(long, value_name = "KEY=VALUE")]
    pub render_set: Vec<String>,
    /// Read such values from a file, which kptfile names and does not copy
    #[arg(long, value_name = "FILE")]
    pub render_values: Vec<PathBuf>,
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
    /// Take the release's name and namespace from this umbrella: a chart, a GitOps folder, or an address like SOURCE
    #[arg(long, value_name = "CHART")]
    pub umbrella: Option<String>,
    /// Values for that umbrella
    #[arg(long, value_name = "FILE", requires = "umbrella")]
    pub umbrella_values: Vec<PathBuf>,
    /// The package's HelmRelease or Application there [default: the one named after the chart, --name or this folder]
    #[arg(long, value_name = "NAME", requires = "umbrella")]
    pub package: Option<String>,
    #[command(flatten)]
    pub render: RenderFlags,
}

fn parse_alias(alias: &str) -> Result<String, &'static str> {
    let is_valid = !alias.is_empty() && alias.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    if is_valid { Ok(alias.to_owned()) } else { Err("Helm takes only letters, digits, dashes and underscores") }
}

impl InitOptions {
    /// `supplied` are further values of the same kind.
    fn render_only(&self, mut supplied: Value) -> Result<RenderOnly> {
        self.render_set.iter().try_for_each(|set| values::apply_set(&mut supplied, set, values::Typing::Inferred))?;
        Ok(RenderOnly {
            values: supplied.as_object().cloned().unwrap_or_default(),
            values_files: self.render_values.clone(),
        })
    }
}

pub fn create(
    context: &Context,
    helm: &Helm,
    fetcher: &Fetcher,
    tree: &mut Tree,
    source: &str,
    options: &InitOptions,
) -> Result<Report> {
    if tree.get(&in_chart("Chart.yaml")).is_some() {
        bail!(problem(
            format!("{} already holds a chart", tree.shown("chart")),
            "run `crdpack init` with no source to adopt it"
        ));
    }

    if options.layout == Some(Layout::Own) {
        bail!(problem(
            "--layout own is for a chart with no upstream",
            "put the chart in chart/, and leave out the source"
        ));
    }

    let policy = Policy { refresh: false, accept_digest: options.accept_digest };
    let asked = SourceSpec::from_argument(source, options.repo.as_deref(), options.version.as_deref())?;
    let filled = asked.with_version(options.version.as_deref().unwrap_or("{version}"));
    let (mut upstream, asked) = match bundle::fetch(context, fetcher, &filled, policy)? {
        Some(manifests) => crds_only::as_upstream(context, manifests, options)?,
        None => (fetcher.chart(&filled, None, policy)?, asked),
    };
    let mut render = options.render.options(context, upstream.chart.name(), None)?;
    let mut settings = NewKptfile::new(options, &render, Some(asked), upstream.chart.version())?;
    settings.render_only = options.render_only(json!({}))?;
    let mut kept = of_upstream(render.supplied_values()?, &upstream.chart)?;
    render = render.with_only(kept.clone()).with_render_only(settings.render_only.of_upstream(&context.dir)?);
    if let Some(source) = &settings.upstream {
        upstream.pin.source = source.with_version(upstream.chart.version());
    }

    let whole = plan::with_dependencies(fetcher, &upstream, &[], policy)?.0;
    let mut known_render = None;
    if settings.layout == Layout::Crds {
        crds_only::configure(context, helm, &whole, &render, options, &mut settings)?;
        warn_of_secrets(context, &settings.enable, KPTFILE);
    } else {
        choose_layout(context, &whole.chart, options, &mut settings)?;
        warn_of_secrets(context, &kept, "chart/values.yaml, and so to the archive");
        let is_wanted = |crd: Crd<'_>| !(settings.strip && crd.is_shared_api());
        let staged = helm.stage(&whole.chart)?;
        let key = staged.key(&render);
        let mut probe = Probe::as_given(staged, &whole.chart, &render)?;
        known_render = Some((key, probe.as_given.clone()));
        // The keeper renders a feature's CRD with its feature, so a fork turns on only what it would otherwise lack.
        let follows_upstream = settings.layout == Layout::Fork && settings.strip;
        if !keeper::is_in(&whole.chart) && (!follows_upstream || probe.by_default.is_empty()) {
            probe = probe.enabling(&whole.chart, &is_wanted)?;
        }
        if follows_upstream {
            probe.describe_enabled().into_iter().for_each(|enabled| context.note(enabled));
            settings.enable = probe.enabled.clone();
            values::merge(&mut kept, &switches::left_unset(&whole.chart, &probe)?);
        } else if !keeper::is_in(&whole.chart) {
            find_switches(context, &whole.chart, None, &probe, &mut settings)?;
        }
        switches::explain_missing_crds(context, fetcher, &whole, &probe, &render, &settings)?;
        let has_templated = Crd::among(&probe.objects).any(|crd| !crd.origin.file.starts_with("crds/"));
        if settings.layout == Layout::Fork && (has_templated || !settings.sources.is_empty()) {
            spare_crds_folder(context, &whole.chart, &mut settings);
        }
        if follows_upstream && settings.location.is_none() && settings.sources.is_empty() {
            settings.location = location::if_clear(context, &whole.chart, &probe.objects)?;
        }
    }
    warn_of_secrets(context, &json!(settings.render_only.values), KPTFILE);

    let sync_options = SyncOptions {
        policy,
        initial_values: kept,
        known_upstream: Some(upstream.pin),
        alias: options.alias.clone(),
        known_render,
        ..SyncOptions::default()
    };
    let plan = plan_where_it_fits(context, fetcher, tree, &mut settings, &sync_options, None)?;
    tree.ignore_dist()?;
    git_attributes::mark(context, tree, &git_attributes::patterns(tree, &plan.lock))?;
    plan::commit(context, tree, &plan)?;
    context.status("Created", format!("{}: {}; next, run `crdpack package`", tree.shown(KPTFILE), what_moved(&plan)));
    Ok(plan::summary(&plan.lock))
}

/// By default, upstream's files stand at the top of `chart/`, where nothing about a release changes.
fn choose_layout(context: &Context, upstream: &Chart, options: &InitOptions, settings: &mut NewKptfile) -> Result<()> {
    let is_package = keeper::is_in(upstream);
    let wants_wrapper = options.suffix.is_some() || options.umbrella.is_some() || options.alias.is_some();
    match options.layout {
        Some(Layout::Fork) if options.alias.is_some() => {
            bail!(problem("--alias names upstream in a wrapper, and a fork is none", "leave out one of the two"))
        }
        Some(Layout::Fork) if is_package => bail!(problem(
            format!("{} is a crdpack package already, and a fork would replace its keeper", upstream.name()),
            "wrap it with --layout wrap, or fork the chart that it packages"
        )),
        Some(_) => {}
        None if is_package => context.note("upstream is a package with its own keeper, so the layout is wrap"),
        None if !wants_wrapper => (settings.layout, settings.editable) = (Layout::Fork, false),
        None if !upstream.can_be_subchart() => {
            context.note(
                "upstream's values schema forbids `global`, which Helm gives every subchart, so the layout is fork",
            );
            settings.layout = Layout::Fork;
        }
        None => {}
    }
    Ok(())
}

/// Keeps our copies out of a `crds/` that the chart's own templates read.
fn spare_crds_folder(context: &Context, chart: &Chart, settings: &mut NewKptfile) {
    if settings.location.is_none() && reads_crds_folder(chart) == Reads::Yes {
        context.note("a template reads chart/crds, so the copies of the CRDs go in a subchart");
        settings.location = Some(CrdLocation::Subchart);
    }
}

fn what_moved(plan: &SyncPlan) -> String {
    let moved = plan.roles.values().filter(|role| **role == Role::Keeper).count();
    match (moved, plan.roles.len() - moved) {
        (0, 0) => "the package has no CRDs".to_owned(),
        (moved, 0) => format!("{} moved to crds/, where the keeper upgrades them", count(moved, "CRD")),
        (moved, left) => format!("{} moved to crds/, and {left} stayed with upstream", count(moved, "CRD")),
    }
}

fn warn_of_secrets(context: &Context, values: &Value, file: &str) {
    let secrets = likely_secrets(values);
    if !secrets.is_empty() {
        context.warn(format!(
            "{} looks like a secret, and will be written to {file}. If it is real, remove it before you commit, and \
             give it with --render-values FILE, which copies nothing",
            some_of(secrets, 3)
        ));
    }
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
