//! The settings of a new package of CRDs alone.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::InitOptions;
use super::kptfile_text::NewKptfile;
use crate::crd::Crd;
use crate::helm::chart::{files_under, values};
use crate::helm::render::{Helm, RenderOptions};
use crate::package::plan::crds_only::chart_name;
use crate::package::{Layout, bundle};
use crate::release::probe::{Probe, why_not_frozen};
use crate::source::{FetchedChart, FetchedFiles, MANIFESTS, SourceSpec};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text::{pattern, some_of};

/// For manifests whose address has no version, where none is given.
const FIRST_VERSION: &str = "0.1.0";

/// Names plain manifests after their API group. Also gives their source for `kptfile`.
pub fn as_upstream(
    context: &Context,
    mut fetched: FetchedFiles,
    options: &InitOptions,
) -> Result<(FetchedChart, SourceSpec)> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d+\.\d+\.\d+(-(alpha|beta|rc)\.?\d*)?"));
    let source = &mut fetched.pin.source;
    let objects = bundle::objects(source, &fetched.files)?;
    let Some(group) = Crd::among(&objects).map(Crd::resource_group).min_by_key(|group| group.len()) else {
        bail!(problem(
            format!("{source} has no Chart.yaml, and no CRD either"),
            "name a chart's folder or archive, or the file or folder that holds the operator's CRDs"
        ));
    };
    if options.layout.is_some_and(|layout| layout != Layout::Crds) {
        bail!(problem(format!("{source} is no chart, so it gives a package of CRDs alone"), "leave out --layout"));
    }
    // The project's own label: `example` of `widgets.example.com`, and `gateway` of `gateway.networking.k8s.io`.
    let labels: Vec<&str> = group.split('.').collect();
    let own = if group.ends_with("k8s.io") { 0 } else { labels.len().saturating_sub(2) };
    source.manifests = Some(labels[own].to_owned());
    if source.version.is_none() {
        // A host may look like a version too.
        let below_host = source.url.as_deref().and_then(|url| url.splitn(4, '/').nth(3));
        let address = source.git_ref.as_deref().or(below_host).or(source.path.as_deref()).unwrap_or_default();
        let found = VERSION.find_iter(address).last().map(|found| found.as_str().to_owned());
        if found.is_none() {
            context.note(format!(
                "the source names no version, so the package's is {FIRST_VERSION}; --version gives another"
            ));
        }
        source.version = found.or(Some(FIRST_VERSION.to_owned()));
    }
    let source = source.clone();
    Ok((fetched.into_chart()?, source))
}

pub fn configure(
    context: &Context,
    helm: &Helm,
    upstream: &FetchedChart,
    render: &RenderOptions,
    options: &InitOptions,
    settings: &mut NewKptfile,
) -> Result<()> {
    // The operator's own release has upstream's name.
    if options.render.name.is_none() {
        settings.release["name"] = chart_name(&render.name).into();
    }
    let objects = if upstream.pin.source.manifests.is_some() {
        bundle::objects(&upstream.pin.source, &files_under(upstream.chart.files(), MANIFESTS))?
    } else {
        let probe = Probe::new(helm, &upstream.chart, render)?;
        probe.describe_enabled().into_iter().for_each(|enabled| context.note(enabled));
        settings.enable = values::merged([&render.supplied_values()?, &probe.enabled]);
        if Crd::among(&probe.objects).next().is_none()
            && let Some(value) = probe.value_that_renders_crds(&upstream.chart)?
        {
            values::merge(&mut settings.enable, &value);
        }
        settings.exclude = probe.with_generated_ca()?.into_iter().collect();
        settings.exclude.iter().for_each(|name| context.warn(format!("left out {}", why_not_frozen(name))));
        probe.objects
    };

    // A source that has nothing but shared APIs is asked for their sake.
    let shared = Crd::among(&objects).filter(|crd| crd.is_shared_api());
    let patterns: BTreeSet<String> = shared.map(|crd| format!("*.{}", crd.resource_group())).collect();
    if !patterns.is_empty() && Crd::among(&objects).any(|crd| !crd.is_shared_api()) {
        let names = some_of(&patterns, 3);
        context.note(format!(
            "left out {names}, because clusters share that API; to ship it, take it out of `crds.exclude`"
        ));
        settings.exclude.extend(patterns);
    }
    Ok(())
}
