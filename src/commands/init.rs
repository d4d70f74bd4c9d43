//! `init`: writes `kptfile` for an upstream chart, or for the package that is already in `chart/`.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::checks::{Installer, ignored_values};
use crate::gitops::umbrella::member::{Member, names_for, release_in};
use crate::helm::render::Helm;
use crate::k8s::Lookup;
use crate::package::init::{self, InitOptions};
use crate::package::keeper::{HOW_TO_ACCEPT_A_VALUE, Keepers};
use crate::package::target::{RenderFlags, Target};
use crate::package::tree::Tree;
use crate::package::{KPTFILE, LOCK};
use crate::release::value_proof;
use crate::source::{Fetcher, Policy, SourceSpec, holds_token};
use crate::util::context::{Context, Outcome};
use crate::util::error::problem;
use crate::util::text::some_of;

pub fn run(context: &Context, options: &InitOptions) -> Result<Outcome> {
    let mut tree = Tree::open(context)?;
    if let Some(present) = [KPTFILE, LOCK].into_iter().find(|name| tree.get(name).is_some()) {
        bail!(problem(
            format!("{} already exists", tree.shown(present)),
            "edit kptfile and run `crdpack sync`, or remove it, its lock and chart/ to start again"
        ));
    }
    let (helm, fetcher) = (Helm::locate(context)?, Fetcher::new(context)?);
    let (options, flux_values) = &with_release(context, &fetcher, &tree, options)?;
    let report = match &options.source {
        Some(source) => init::create(context, &helm, &fetcher, &mut tree, source, options)?,
        None => init::adopt(context, &helm, &fetcher, &mut tree, options)?,
    };
    if options.repo.as_deref().is_some_and(holds_token) {
        context.warn("kptfile holds the repository's query; if that is a secret, give the URL to `helm repo add`, and remove the query from kptfile");
    }
    note_guess(context, &tree, options)?;
    match options.source {
        _ if flux_values.is_null() => {}
        Some(_) => warn_of_refused_values(context, &tree, flux_values)?,
        None => warn_of_unread_values(context, flux_values)?,
    }
    report.print(context)
}

/// The options, with the name and namespace that the umbrella gives the release, and Flux's values. Flags win.
fn with_release(
    context: &Context,
    fetcher: &Fetcher,
    tree: &Tree,
    options: &InitOptions,
) -> Result<(InitOptions, Value)> {
    let mut options = options.clone();
    let Some(umbrella) = &options.umbrella else { return Ok((options, Value::Null)) };
    let chart = match &options.source {
        Some(source) => {
            let version = options.version.as_deref();
            let spec = SourceSpec::from_argument(source, options.repo.as_deref(), version)?;
            let policy = Policy { refresh: false, accept_digest: options.accept_digest };
            fetcher.chart(&spec.with_version(version.unwrap_or("{version}")), None, policy)?.chart
        }
        None => tree.chart()?,
    };
    let flags = RenderFlags { values_files: options.umbrella_values.clone(), ..RenderFlags::default() };
    let names = names_for(context, options.package.as_deref(), &chart, options.render.name.as_deref());
    let Member { name, namespace, values } = release_in(context, umbrella, &flags, &names)?;
    context.status("Found", format!("the release {name} in {namespace}, in the umbrella"));
    options.render.name.get_or_insert(name);
    options.render.namespace.get_or_insert(namespace);
    Ok((options, values))
}

fn warn_of_refused_values(context: &Context, tree: &Tree, values: &Value) -> Result<()> {
    let chart = tree.chart()?;
    let keepers = Keepers::of(&chart, values);
    let refused = values.entries().filter(|(key, _)| keepers.refuse_value(key, values));
    let refused = some_of(refused.map(|(key, _)| format!("`{key}`")), 12);
    if !refused.is_empty() {
        context.warn(format!(
            "the umbrella sets {refused} outside `upstream:`, where nothing reads it, so the CRD keeper will stop the \
             move from upstream's chart. Move it under `upstream:` in the umbrella. Or, to ignore it, {HOW_TO_ACCEPT_A_VALUE}"
        ));
    }
    Ok(())
}

/// The keeper never stops an adopted package for such a value, but it has no effect all the same.
fn warn_of_unread_values(context: &Context, values: &Value) -> Result<()> {
    let Target { chart, options, .. } = Target::load(context, None, &RenderFlags::default())?;
    let options = options.with_values(values.clone());
    let proof = |paths: &[_]| value_proof::read_among(context, &chart, &options, paths);
    let findings = ignored_values(&chart, values, Installer::named(None), &proof);
    if !findings.is_empty() {
        context.warn(format!(
            "among the values that the umbrella gives the package, {}. `crdpack verify UMBRELLA --umbrella` says where \
             each belongs",
            some_of(findings.iter().map(|finding| &finding.message), 3)
        ));
    }
    Ok(())
}

fn note_guess(context: &Context, tree: &Tree, InitOptions { render, .. }: &InitOptions) -> Result<()> {
    let release = tree.kptfile()?.release;
    let guessed = match (&render.name, &render.namespace) {
        (None, None) => "name and namespace are guesses",
        (None, _) => "name is a guess",
        (_, None) => "namespace is a guess",
        _ => return Ok(()),
    };
    context.note(format!(
        "the release's {guessed}: {} in {}. Any other works too, but `helm install` then leaves the CRDs to no release, \
         and asks once for --take-ownership when one must change. `release` in {KPTFILE} sets both",
        release.name.unwrap_or_default(),
        release.namespace.unwrap_or_default()
    ));
    Ok(())
}
