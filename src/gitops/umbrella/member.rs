//! One package's place in an umbrella: for `init --umbrella`, and for a profile that is an umbrella.

use std::path::Path;

use anyhow::{Context as _, Result, bail};
use serde_json::Value;

use super::UmbrellaOptions;
use super::contents::{Contents, Reading, is_chart};
use super::plan::{self, Declaration, Entry};
use super::render::Renderer;
use crate::helm::chart::{Chart, values};
use crate::helm::render::RenderOptions;
use crate::k8s::{Lookup, Object};
use crate::package::UmbrellaProfile;
use crate::package::settings::Settings;
use crate::package::target::{RenderFlags, Target};
use crate::package::verify::{self, Render, Verified, VerifyOptions};
use crate::release::{check_render, paths};
use crate::report::Report;
use crate::source::SourceSpec;
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text::some_of;
use crate::util::threads::on_each_core;
use crate::util::value::nested;

/// How an umbrella deploys one package.
pub struct Member {
    pub name: String,
    pub namespace: String,
    /// What the umbrella gives it.
    pub values: Value,
}

/// What an umbrella may call a package, likeliest first. A name that was `given` is the only one.
pub fn names_for(context: &Context, given: Option<&str>, chart: &Chart, release: Option<&str>) -> Vec<String> {
    if let Some(given) = given {
        return vec![given.to_owned()];
    }
    // A clone is named after its repository, which is what an umbrella fetches.
    let dir = context.dir.canonicalize().unwrap_or_default();
    let folder = dir.file_name().and_then(|name| name.to_str());
    [Some(chart.name()), release, folder].into_iter().flatten().map(str::to_owned).collect()
}

/// Finds the package by the first of its `names` that the umbrella knows. Its values are null unless Flux gives them.
pub fn release_in(context: &Context, umbrella: &str, flags: &RenderFlags, names: &[String]) -> Result<Member> {
    let renderer = Renderer::new(context)?;
    let reading = Reading { path: Some(Path::new(umbrella)), original: None, flags, existing: &[], is_helmfile: false };
    let (contents, options) = (open(&renderer, &reading, Vec::new(), names)?, UmbrellaOptions::default());
    let Entry { declaration, deployment, .. } = find_any(&contents, &options, names)?;
    let values = match declaration {
        Declaration::Flux(release) => release.values(contents.cluster()).map(|it| it.merged).unwrap_or_default(),
        Declaration::ArgoCd(_) | Declaration::Listed(..) => Value::Null,
    };
    Ok(Member { name: deployment.release_name.clone(), namespace: deployment.namespace.to_owned(), values })
}

/// The same for a chart that is at hand, with its values under any controller. `layers` are the umbrella's own values.
pub fn values_in(
    context: &Context,
    umbrella: &str,
    layers: Vec<Value>,
    names: &[String],
    target: &Target,
) -> Result<Member> {
    let renderer = Renderer::new(context)?;
    let flags = &RenderFlags { kube_version: Some(target.options.kube_version.clone()), ..RenderFlags::default() };
    let reading = Reading { path: Some(Path::new(umbrella)), original: None, flags, existing: &[], is_helmfile: false };
    let (contents, options) = (open(&renderer, &reading, layers, names)?, UmbrellaOptions::default());
    let chart = std::path::absolute(&target.path)?;
    let mut entry = find_any(&contents, &options, names)?;
    entry.local = Some(chart.as_path());
    let values = renderer.prepare(&entry, Vec::new)?.values.merged;
    Ok(Member { name: entry.deployment.release_name.clone(), namespace: entry.deployment.namespace.to_owned(), values })
}

fn find_any<'a>(contents: &'a Contents, options: &'a UmbrellaOptions, names: &[String]) -> Result<Entry<'a>> {
    let or_enable = if contents.chart.is_some() { ", or enable it with --umbrella-values" } else { "" };
    let help = format!("name its HelmRelease or Application with --package{or_enable}");
    let mut found = names.iter().map(|name| find(contents, options, name, &help));
    let first = found.next().context("the package has no name")?;
    first.or_else(|error| found.find_map(Result::ok).ok_or(error))
}

/// Verifies a chart in each of its profiles, those that are umbrellas too.
pub fn verify(context: &Context, target: &Target, options: &VerifyOptions) -> Result<Verified> {
    let plans = verify::plans(context, target, options)?;
    let umbrellas: Vec<_> = plans.iter().filter_map(|plan| Some((plan, plan.umbrella.as_ref()?))).collect();
    let in_umbrellas = on_each_core(&umbrellas, |(plan, umbrella)| {
        let checked = check_profile(context, target, umbrella, &plan.options, &plan.existing);
        let (report, objects) = checked.map_err(|error| plan.blame(error))?;
        Ok((report, Render { profile: plan.name.clone(), objects }))
    });
    verify::verify_plans(context, target, options, plans, in_umbrellas)
}

/// Renders and checks a package as the profile's umbrella deploys it. `own` has the values that win over the umbrella's.
fn check_profile(
    context: &Context,
    target: &Target,
    profile: &UmbrellaProfile,
    own: &RenderOptions,
    existing: &[Object],
) -> Result<(Report, Vec<Object>)> {
    let settings = Settings::of(context, target.package.as_ref())?;
    let dir = target.package.as_ref().map_or(context.dir.clone(), |package| package.dir.clone());
    let context = &Context { dir, ..context.clone() };
    let (renderer, wanted) = (Renderer::new(context)?, profile.package.as_deref().unwrap_or(target.chart.name()));
    let flags = RenderFlags {
        kube_version: Some(own.kube_version.clone()),
        api_versions: own.api_versions.clone(),
        ..RenderFlags::default()
    };
    let reading =
        Reading { path: Some(Path::new(&profile.chart)), original: None, flags: &flags, existing, is_helmfile: false };
    let contents = open(&renderer, &reading, profile.layers(&context.dir)?, &[wanted.to_owned()])?;
    let (options, chart) = (UmbrellaOptions::default(), std::path::absolute(&target.path)?);
    let mut entry = find(&contents, &options, wanted, "name it with `package` under the profile's `umbrella`")?;
    (entry.local, entry.further_values) = (Some(chart.as_path()), Some(own.supplied_values()?));

    let deployed = renderer.render(&entry, Vec::new)?;
    let around = if entry.deployment.remote_cluster.is_none() { contents.cluster() } else { existing };
    let mut around = around.to_vec();
    settings.add_secrets(&mut around, &deployed.objects, entry.deployment.namespace);
    let render_again = || Ok(renderer.objects(&entry, &deployed)?);
    let mut report = check_render(context, &deployed.release(&entry, &around), &deployed.options(), render_again)?;
    paths::resolve(&mut report, &target.chart, &target.path, contents.cluster());
    Ok((report, deployed.objects))
}

/// The umbrella at a path or an address. A chart that has the package turned off is rendered with it on.
fn open(renderer: &Renderer<'_>, reading: &Reading<'_>, layers: Vec<Value>, names: &[String]) -> Result<Contents> {
    let (context, given) = (renderer.context, reading.path.unwrap_or(Path::new(".")));
    let mut target = if !context.path(given).exists() {
        let chart = renderer.whole_chart(&SourceSpec::from_argument(&given.to_string_lossy(), None, None)?)?;
        let options = reading.flags.options(context, chart.name(), None)?;
        Target { path: chart.archive_name().into(), chart, package: None, options }
    } else if is_chart(&context.path(given))? {
        Target::load(context, Some(given), reading.flags)?
    } else {
        return Contents::read_one(renderer, reading);
    };
    target.options.values.extend(layers);
    let all = values::merged([&target.chart.values()?, &target.options.supplied_values()?]);
    let switches = names.iter().map(|name| switches(&all, &[], name)).find(|it| !it.is_empty()).unwrap_or_default();
    if let Some((path, false)) = switches.iter().max_by_key(|(_, is_on)| *is_on) {
        context.status("Enabling", format!("`{}` in the umbrella", path.join(".")));
        target.options.values.push(nested(&[&path[..], &["enabled"]].concat(), true.into()));
    }
    Contents::of_chart(renderer, target, reading).context("in the umbrella")
}

/// The maps with an `enabled` that describe the package, each with whether it is on.
fn switches<'v>(values: &'v Value, path: &[&'v str], package: &str) -> Vec<(Vec<&'v str>, bool)> {
    let Some(is_on) = values["enabled"].as_bool().filter(|_| !path.is_empty()) else {
        let maps = values.entries().filter(|_| path.len() < 2);
        return maps.flat_map(|(key, value)| switches(value, &[path, &[key]].concat(), package)).collect();
    };
    let sources = values.entries().filter(|(key, _)| *key != "values").flat_map(|(_, source)| source.entries());
    let names_chart = |(key, _): &(&str, &Value)| matches!(*key, "repo" | "chart" | "chartName");
    let mut names = sources.filter(names_chart).map(|(_, name)| name.text()).chain(path.last().copied());
    Vec::from_iter(names.any(|name| is_same_name(name, package)).then(|| (path.to_vec(), is_on)))
}

/// `externalSecrets`, `external-secrets` and a URL that ends in `external-secrets.git` are one name.
fn is_same_name(one: &str, other: &str) -> bool {
    let plain = |name: &str| {
        let last = name.trim_end_matches(".git").rsplit('/').next().unwrap_or_default();
        last.to_lowercase().replace(['-', '_'], "")
    };
    plain(one) == plain(other)
}

/// By the name of its HelmRelease or Application, or else by its source.
fn find<'a>(contents: &'a Contents, options: &'a UmbrellaOptions, wanted: &str, help: &str) -> Result<Entry<'a>> {
    let mut entries = plan::entries(contents, options);
    let all = some_of(entries.iter().map(|entry| &entry.name), 60);
    if entries.iter().any(|entry| entry.is_named(wanted)) {
        entries.retain(|entry| entry.is_named(wanted));
    } else {
        entries.retain(|entry| {
            let SourceSpec { chart, oci, git, directory, .. } = entry.source().unwrap_or_default().spec;
            let oci = oci.map(|reference| crate::k8s::images::Name::parse(&reference).repository.to_owned());
            [chart, oci, git, directory].iter().flatten().chain([&entry.name]).any(|name| is_same_name(name, wanted))
        });
    }
    if entries.len() > 1 {
        let names = some_of(entries.iter().map(|entry| &entry.name), 8);
        bail!(problem(format!("{} deploys {wanted} more than once: as {names}", contents.name), help));
    }
    entries
        .pop()
        .ok_or_else(|| problem(format!("{} does not deploy {wanted}; its packages are: {all}", contents.name), help))
}
