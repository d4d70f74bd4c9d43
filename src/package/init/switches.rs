//! The values that turn a new package's CRDs on and off, and what to say when a chart renders none.

use anyhow::Result;
use serde_json::{Value, json};

use super::kptfile_text::NewKptfile;
use crate::crd::{self, Crd, switches};
use crate::helm::chart::{Chart, values};
use crate::helm::render::RenderOptions;
use crate::k8s::rbac::Rbac;
use crate::k8s::{Lookup, Object, Place};
use crate::package::{Kptfile, Layout, plan};
use crate::release::probe::{Disabled, Probe, why_not_frozen};
use crate::source::{FetchedChart, Fetcher, SourceSpec};
use crate::util::context::Context;
use crate::util::text::{count, some_of};
use crate::util::value::set_at;
use crate::yaml;

/// Fills in `enable` and `disable`, as values of `chart`. `upstream_key` is upstream's in a wrapper that is adopted.
pub fn find_switches(
    context: &Context,
    chart: &Chart,
    upstream_key: Option<&str>,
    probe: &Probe<'_>,
    settings: &mut NewKptfile,
) -> Result<()> {
    probe.describe_enabled().into_iter().for_each(|enabled| context.note(enabled));
    let mut spare = probe.with_generated_ca()?;
    if !settings.strip {
        spare.iter().for_each(|name| context.note(format!("leaving with upstream {}", why_not_frozen(name))));
    }
    // Helm installs a `crds/` first as it is, and a copy would not go with its subchart.
    let stays = |crd: &Crd<'_>| {
        crd.origin.place == Place::CrdsFolder
            || (settings.strip && crd.is_shared_api())
            || plan::is_optional(chart, upstream_key, &probe.objects, *crd)
    };
    spare.extend(Crd::among(&probe.objects).filter(stays).map(|crd| crd.name().to_owned()));
    let mut disabled = probe.disable(chart, &spare)?;
    // Switches for only some CRDs would not spare the archive, and are better left to the user.
    let is_partial = Crd::among(&disabled.objects).any(|crd| !spare.contains(crd.name()));
    // A wrapper holds its switches off, so a new one must not take a feature's, which users set either way.
    let is_a_features = |path: &[&str]| !path.iter().any(|key| switches::mentions_crds(key));
    let takes_a_feature =
        upstream_key.is_none() && disabled.values.leaves().iter().any(|(path, _)| is_a_features(path));
    if settings.strip && (is_partial || takes_a_feature) {
        disabled = Disabled { values: json!({}), reverse: json!({}), objects: probe.objects.clone() };
    }
    settings.enable = values::merged([&probe.enabled, &disabled.reverse]);
    settings.disable = disabled.values;
    if settings.disable != json!({}) {
        let switch = values::describe(&settings.disable);
        let crds = count(Crd::among(&probe.objects).count() - Crd::among(&disabled.objects).count(), "CRD");
        context.status("Found", format!("that {switch} turns off {crds} and removes nothing else"));
    }
    let is_switched_off = |crd: Crd<'_>| !Crd::among(&disabled.objects).any(|it| it.name() == crd.name());
    let needs_stripping =
        |crd: Crd<'_>| crd.origin.place == Place::Template && !crd.is_shared_api() && !is_switched_off(crd);
    if upstream_key.is_some() && !Crd::among(&probe.as_given).any(needs_stripping) {
        // The archive that a maintainer has vendored and reviewed stays as it is.
        settings.strip = false;
    }
    Ok(())
}

/// What a package needs in order to have the CRDs that a probe has turned on.
pub struct Switches {
    pub enable: Value,
    pub disable: Value,
    /// Nulls for a fork's values.
    pub unset: Value,
}

/// For a package that exists, as `init` would choose them.
pub fn switches_of(context: &Context, upstream: &Chart, probe: &Probe<'_>, kptfile: &Kptfile) -> Result<Switches> {
    let strip = kptfile.crds.strips();
    let follows_upstream = kptfile.layout == Layout::Fork && strip;
    if follows_upstream || kptfile.layout == Layout::Crds {
        probe.describe_enabled().into_iter().for_each(|enabled| context.note(enabled));
        let unset = if follows_upstream { left_unset(upstream, probe)? } else { json!({}) };
        return Ok(Switches { enable: probe.enabled.clone(), disable: json!({}), unset });
    }
    let mut settings = NewKptfile { strip, ..NewKptfile::default() };
    find_switches(context, upstream, None, probe, &mut settings)?;
    Ok(Switches { enable: settings.enable, disable: settings.disable, unset: json!({}) })
}

/// A null for each value of `enabled` that upstream has as `false`, and that it does as well without.
/// A fork leaves those unset, so that the keeper can tell a user's `false` from upstream's default.
pub fn left_unset(chart: &Chart, probe: &Probe<'_>) -> Result<Value> {
    let (defaults, mut unset) = (chart.values()?, json!({}));
    for (path, _) in probe.enabled.leaves() {
        let keys: Vec<String> = path.iter().map(|key| (*key).to_owned()).collect();
        if *defaults.at(&path) == false && switches::is_only_tested(chart, &keys)? {
            set_at(&mut unset, &path, Value::Null);
        }
    }
    Ok(if unset != json!({}) && probe.renders_with(unset.clone()) { unset } else { json!({}) })
}

pub fn explain_missing_crds(
    context: &Context,
    fetcher: &Fetcher,
    upstream: &FetchedChart,
    probe: &Probe<'_>,
    render: &RenderOptions,
    settings: &NewKptfile,
) -> Result<()> {
    let (name, unrendered) = (upstream.chart.name(), switches::unrendered(&upstream.chart, &probe.objects)?);
    if Crd::among(&probe.objects).next().is_some() || !settings.sources.is_empty() {
        if !unrendered.is_empty() {
            context.note(format!(
                "these values render no CRD from {}, so crds/ has none of those; a release gets them with their feature",
                some_of(&unrendered, 3)
            ));
        }
        return Ok(());
    }
    let switches: Vec<String> = probe.named_switches().collect();
    let how = match installer(&probe.objects, &render.namespace) {
        Some(job) if job.kind() == "Job" => Some(format!("installs its CRDs by {}", job.id())),
        Some(workload) => Some(format!("lets {} install CRDs at run time", workload.id())),
        None if unrendered.is_empty() => None,
        None => Some(format!("has CRDs in {}, but does not render them", some_of(&unrendered, 3))),
    };
    match (how, probe.value_that_renders_crds(&upstream.chart)?) {
        (how, Some(value)) => context.warn(format!(
            "{name} {}, so the package has none. To ship them, start again with `--set {}`, which renders them",
            how.as_deref().unwrap_or("renders no CRD with these values"),
            values::describe(&value)
        )),
        (Some(how), None) => context.warn(format!(
            "{name} {how}, so the package has none. No one value renders them; to ship them, put a source of their plain YAML, such as the operator's repository, in `crds.sources`"
        )),
        (None, None) if switches.is_empty() => context.note(format!("{name} has no CRDs")),
        (None, None) => point_to_repository(context, fetcher, upstream, &switches),
    }
    Ok(())
}

/// A workload that may create CRDs; a Job before any other.
fn installer<'a>(objects: &'a [Object], namespace: &'a str) -> Option<&'a Object> {
    let rbac = Rbac::new(objects, namespace);
    let may_create = |object: &&Object| rbac.of_workload(object).rule_meant_for(crd::request_to(&["create"])).is_some();
    objects.iter().filter(|it| it.pod_template().is_some()).filter(may_create).min_by_key(|it| it.kind() != "Job")
}

fn point_to_repository(context: &Context, fetcher: &Fetcher, upstream: &FetchedChart, switches: &[String]) {
    context.warn(format!(
        "{} has values for CRDs ({}) but no CRDs: its publisher may add them only when it builds a release",
        upstream.chart.name(),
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
