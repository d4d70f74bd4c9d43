//! The values that turn a new package's CRDs on and off, and what to say when a chart renders none.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::kptfile_text::Settings;
use crate::chart::{Chart, values};
use crate::context::Context;
use crate::crd::{self, Crd, switches};
use crate::kube::rbac::{Rbac, Request};
use crate::kube::{Lookup, Object, yaml};
use crate::package::CrdLocation;
use crate::release::probe::{Probe, describe_unrendered, why_not_frozen};
use crate::render::RenderOptions;
use crate::source::{FetchedChart, Fetcher, SourceSpec};
use crate::text::{count, some_of};

pub struct Found {
    /// Values that only the CRD templates which are now off read.
    pub silenced: Vec<String>,
    /// Values that the chart must keep, since they render CRDs which no switch then turns off.
    pub turned_on: Value,
}

/// Fills in `enable` and `disable`, as values of `chart`.
pub fn find_switches(context: &Context, chart: &Chart, probe: &Probe<'_>, settings: &mut Settings) -> Result<Found> {
    probe.describe_enabled().into_iter().for_each(|enabled| context.note(enabled));
    let mut unmovable = probe.with_generated_ca()?;
    if settings.strip {
        unmovable.extend(Crd::among(&probe.objects).filter(|crd| crd.is_shared_api()).map(|crd| crd.name().to_owned()));
    } else {
        unmovable.iter().for_each(|name| context.note(format!("leaving with upstream {}", why_not_frozen(name))));
    }
    let disabled = probe.disable(&unmovable)?;
    settings.enable = values::merged([&probe.enabled, &disabled.reverse]);
    settings.disable = disabled.values;
    let mut turned_on = json!({});
    if settings.disable != json!({}) {
        let (switch, left) = (values::describe(&settings.disable), Crd::among(&disabled.objects).count());
        let crds = count(Crd::among(&probe.objects).count() - left, "CRD");
        context.status("Found", format!("that {switch} turns off {crds} and removes nothing else"));
        disabled.side_effects.iter().for_each(|effect| context.note(format!("that also changes {effect}")));
    } else if settings.strip {
        turned_on = std::mem::replace(&mut settings.enable, json!({}));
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
    Ok(Found { silenced: silenced.iter().map(|path| path.join(".")).collect(), turned_on })
}

pub fn explain_missing_crds(
    context: &Context,
    fetcher: &Fetcher,
    upstream: &FetchedChart,
    probe: &Probe<'_>,
    render: &RenderOptions,
    settings: &Settings,
) -> Result<()> {
    let (name, unrendered) = (upstream.chart.name(), switches::unrendered(&upstream.chart, &probe.objects)?);
    if Crd::among(&probe.objects).next().is_some() || !settings.sources.is_empty() {
        if !unrendered.is_empty() {
            let unrendered = describe_unrendered(&unrendered);
            context.note(format!("{unrendered}; to ship them, add the values that render them to `crds.enable`"));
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
    let (rbac, create) =
        (Rbac::new(objects, namespace), Request::to(&["create"], crd::GROUP, "customresourcedefinitions"));
    // A right on every group is a backup tool's or an administrator's, and says nothing about CRDs.
    let may_create = |object: &&Object| {
        let grants = rbac.of_workload(object);
        grants
            .rules
            .iter()
            .any(|rule| rule.allows(create) && rule.value["apiGroups"].texts().any(|it| it == crd::GROUP))
    };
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
