//! `entry`: the package's entry for a Big Bang umbrella's `packages:`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::checks::{Installer, ignored_values};
use crate::crd::Crd;
use crate::gitops::umbrella::member;
use crate::helm::chart::CHART_DIR;
use crate::helm::chart::{is_manifest, values};
use crate::helm::render::{self, RenderOptions};
use crate::k8s::{Object, Place};
use crate::package::keeper::Keepers;
use crate::package::target::{RenderFlags, Target};
use crate::report::{Format, MASK};
use crate::source::ask_git;
use crate::util::context::{Context, Outcome};
use crate::util::text;
use crate::yaml;

/// The library chart for which the umbrella's common values are meant.
const COMMON_LIBRARY: &str = "bb-common";

/// Where the umbrella will fetch the package from.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Source")]
pub struct EntryFlags {
    /// The package's git repository [default: the remote `origin`]
    #[arg(long, value_name = "URL")]
    git: Option<String>,
    /// The chart's folder in the git repository [default: where it is now]
    #[arg(long, value_name = "DIR")]
    path: Option<String>,
    /// Follow a branch, in place of a tag
    #[arg(long, conflicts_with = "tag")]
    branch: Option<String>,
    /// Take the chart from this entry of the umbrella's `helmRepositories`, in place of git
    #[arg(long, value_name = "NAME", conflicts_with_all = ["git", "path", "branch"])]
    helm_repo: Option<String>,
    /// The git tag, or the version in the Helm repository [default: the chart's version]
    #[arg(long)]
    tag: Option<String>,
    /// In place of an entry, print the values that this umbrella gives the package
    #[arg(long, value_name = "CHART", help_heading = "Umbrellas", conflicts_with_all = ["git", "path", "branch", "helm_repo", "tag"])]
    umbrella: Option<String>,
    /// Values for that umbrella
    #[arg(long, value_name = "FILE", help_heading = "Umbrellas", requires = "umbrella")]
    umbrella_values: Vec<PathBuf>,
    /// The package's HelmRelease or Application there [default: the one named after the chart, the release or this folder]
    #[arg(long, value_name = "NAME", help_heading = "Umbrellas", requires = "umbrella")]
    package: Option<String>,
    /// Print passwords, tokens and keys too
    #[arg(long, help_heading = "Umbrellas", requires = "umbrella")]
    show_secrets: bool,
}

pub fn run(context: &Context, chart: Option<&Path>, source: &EntryFlags, flags: &RenderFlags) -> Result<Outcome> {
    context.require_format(&[Format::Text, Format::Json])?;
    let target = Target::load(context, chart, flags)?;
    if let Some(umbrella) = &source.umbrella {
        return print(context, &umbrella_values(context, &target, umbrella, source)?);
    }
    let tag = source.tag.as_deref().unwrap_or(target.chart.version());
    let mut entry = json!({"enabled": true, "namespace": {"name": target.options.namespace}});
    if let Some(repository) = &source.helm_repo {
        entry["sourceType"] = "helmRepo".into();
        entry["helmRepo"] = json!({"repoName": repository, "chartName": target.chart.name(), "tag": tag});
    } else {
        entry["sourceType"] = "git".into();
        entry["git"] = in_git(context, &target, source, tag);
    }
    if !target.chart.subcharts()?.iter().any(|subchart| subchart.key() == COMMON_LIBRARY) {
        entry["bbCommonValues"] = false.into();
    }
    let values = target.options.supplied_values()?;
    remark_on_name(context, &target)?;
    if let Some(policy) = crd_policy(context, &target, &values)? {
        entry["flux"] = json!({"upgrade": {"crds": policy}});
    }
    if values != json!({}) {
        let proof =
            |paths: &[_]| crate::release::value_proof::read_among(context, &target.chart, &target.options, paths);
        for finding in ignored_values(&target.chart, &values, Installer::named(None), &proof) {
            context.warn(format!("{}: {}", finding.message, finding.help));
        }
        entry["values"] = values;
    }
    // The umbrella names the release after the key.
    print(context, &json!({"packages": {&target.options.name: entry}}))
}

fn print(context: &Context, values: &Value) -> Result<Outcome> {
    context.print(&if context.format == Format::Json { format!("{values:#}\n") } else { yaml::to_string(values) })?;
    Ok(Outcome::Passed)
}

fn umbrella_values(context: &Context, target: &Target, umbrella: &str, flags: &EntryFlags) -> Result<Value> {
    let layers = flags.umbrella_values.iter().map(|file| values::read(&context.path(file))).collect::<Result<_>>()?;
    let names = member::names_for(context, flags.package.as_deref(), &target.chart, Some(&target.options.name));
    let mut found = member::values_in(context, umbrella, layers, &names, target)?;
    context.status("Found", format!("the release {} in {}", found.name, found.namespace));
    let secrets = render::likely_secrets(&found.values);
    if !flags.show_secrets && !secrets.is_empty() {
        context.note(format!("these are hidden, unless you add --show-secrets: {}", text::some_of(secrets, 5)));
        hide_secrets("", &mut found.values);
    }
    Ok(found.values)
}

fn hide_secrets(key: &str, value: &mut Value) {
    match value {
        Value::Object(map) => map.iter_mut().for_each(|(key, value)| hide_secrets(key, value)),
        Value::Array(items) => items.iter_mut().for_each(|item| hide_secrets(key, item)),
        _ if !render::likely_secrets(&json!({key: value})).is_empty() => *value = MASK.into(),
        _ => {}
    }
}

fn in_git(context: &Context, target: &Target, source: &EntryFlags, tag: &str) -> Value {
    let ask = |arguments: &[&str]| ask_git(&target.path, arguments).ok();
    let repo = source.git.clone().or_else(|| ask(&["config", "--get", "remote.origin.url"])).unwrap_or_else(|| {
        context.warn("the chart is in no git repository with an `origin`: replace `repo`, or give it with --git");
        format!("https://git.example.com/{}.git", target.chart.name())
    });
    let here = || ask(&["rev-parse", "--show-prefix"]).map(|folder| format!("./{}", folder.trim_end_matches('/')));
    let path = source.path.clone().or_else(here).unwrap_or_else(|| format!("./{CHART_DIR}"));
    let (kind, name) = source.branch.as_deref().map_or(("tag", tag), |branch| ("branch", branch));
    json!({"repo": for_flux(&repo), "path": path, kind: name})
}

/// Flux does not take git's `user@host:path`, and a checkout's URL may hold a token.
fn for_flux(address: &str) -> String {
    match (url::Url::parse(address), address.split_once(':')) {
        (Ok(mut url), _) if url.has_host() => {
            // Neither fails for a URL that has a host.
            let _ = url.set_password(None);
            if url.scheme() != "ssh" {
                let _ = url.set_username("");
            }
            url.into()
        }
        (_, Some((host, path))) if !address.contains("://") && !host.contains('/') => {
            format!("ssh://{host}/{}", path.trim_start_matches('/'))
        }
        _ => address.to_owned(),
    }
}

/// Flux uninstalls a release whose name or namespace changes, so `kptfile` has to follow Flux.
fn remark_on_name(context: &Context, target: &Target) -> Result<()> {
    let RenderOptions { name, namespace, .. } = &target.options;
    context.note(format!(
        "this entry deploys the release {name} in {namespace}. If Flux already deploys the chart, keep its present key \
         and namespace, and give them with --name and -n: Flux uninstalls a release to rename or move it"
    ));
    if let Some(kptfile) = target.kptfile() {
        let synced = kptfile.render_options(target.chart.name())?;
        if (&synced.name, &synced.namespace) != (name, namespace) {
            context.note(format!(
                "kptfile names the release {} in {}: set `release: {{name: {name}, namespace: {namespace}}}` there, and \
                 run `crdpack sync`",
                synced.name, synced.namespace
            ));
        }
    }
    Ok(())
}

/// What Flux should do with `crds/` in an upgrade. It warns of the CRDs that no policy can help.
fn crd_policy(context: &Context, target: &Target, values: &Value) -> Result<Option<&'static str>> {
    let mut objects = Vec::new();
    for member in target.chart.family()? {
        for (path, bytes) in member.chart.files().iter().filter(|(it, _)| it.starts_with("crds/") && is_manifest(it)) {
            let file = member.rendered_path(path);
            match text::decode(bytes).and_then(|text| Object::parse_all(&text, &file, Place::CrdsFolder)) {
                Ok(found) => objects.extend(found),
                // It may be in a subchart that is turned off. `verify` judges it.
                Err(error) => context.warn(format!("left out {file}: {error:#}")),
            }
        }
    }
    let keepers = Keepers::of(&target.chart, values);
    let unkept: Vec<_> = Crd::among(&objects).filter(|crd| !keepers.manage(*crd)).collect();
    match objects.iter().find(|object| Crd::new(object).is_none()) {
        Some(other) if !unkept.is_empty() => {
            context.warn(format!(
                "Flux cannot safely replace crds/ while it holds {}: run `crdpack apply` before each upgrade",
                other.id()
            ));
            Ok(None)
        }
        None if !unkept.is_empty() => Ok(Some("CreateReplace")),
        // By default, Flux 2.8 overwrites a CRD before the keeper can stop a loss.
        None if !objects.is_empty() => Ok(Some("Skip")),
        _ => Ok(None),
    }
}
