//! `crdpack health`: health checks for Argo CD or Flux, from a chart's CRDs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use crate::crd::{self, Crd};
use crate::health::{Contract, argocd, cel};
use crate::k8s::{Object, names};
use crate::package::definitions::Definitions;
use crate::package::target::RenderFlags;
use crate::report::Format;
use crate::util::context::{Context, Outcome};
use crate::util::error::problem;
use crate::util::text;
use crate::yaml;

/// The most that a ConfigMap holds.
const CONFIG_MAP_BYTES: usize = 1 << 20;

#[derive(Debug, clap::Args)]
pub struct HealthOptions {
    /// A chart's folder or archive, or a file or folder of CRDs [default: the package's chart]
    chart: Option<PathBuf>,
    /// The tool to write checks for
    #[arg(long = "for", value_name = "TOOL")]
    tool: Tool,
    /// The form of Argo CD's checks [default: configmap]
    #[arg(long = "as", value_name = "FORM")]
    form: Option<Form>,
    /// Only the kinds whose name, or CRD's name, matches this pattern
    #[arg(long, value_name = "PATTERN")]
    kind: Vec<String>,
    /// Leave out the kinds for which Argo CD has a script of its own
    #[arg(long)]
    keep_bundled: bool,
    #[command(flatten)]
    render: RenderFlags,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Tool {
    /// Lua, in resource.customizations.health entries
    Argocd,
    /// CEL, in spec.healthCheckExprs
    Flux,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    /// A patch for the ConfigMap argocd-cm
    Configmap,
    /// Values for the argo-cd Helm chart
    Values,
}

pub fn run(context: &Context, options: &HealthOptions) -> Result<Outcome> {
    if options.tool == Tool::Flux && options.form.is_some() {
        bail!(problem("Flux's checks have only one form", "leave out --as, or use --for argocd"));
    }
    if options.tool == Tool::Flux && options.keep_bundled {
        bail!(problem("Flux bundles no checks for custom resources", "leave out --keep-bundled, or use --for argocd"));
    }
    context.require_format(&[Format::Text, Format::Json])?;
    let Definitions { objects, config } = Definitions::load(context, options.chart.as_deref(), &options.render)?;
    let crds = chosen(&objects, &options.kind)?;
    if crds.is_empty() {
        context.warn("there are no CRDs to write checks for; if a value turns them on, give it with --set");
    }
    for name in config.kinds.keys() {
        if !Crd::among(&objects).any(|crd| name.matches(crd.resource_group(), crd.resource_kind())) {
            let near = text::nearest(&name.kind, Crd::among(&objects).map(Crd::resource_kind));
            let hint = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
            context.warn(format!("kptfile overrides {name}, but no CRD here defines it, so it gets no check{hint}"));
        }
    }

    let (mut checked, mut comments, mut bundled) = (Vec::new(), String::new(), Vec::new());
    for crd in crds {
        let (group, kind) = (crd.resource_group(), crd.resource_kind());
        let wanted = config.kind(group, kind);
        let contract = Contract::of_crd(crd, wanted);
        let is_bundled = options.tool == Tool::Argocd && argocd::bundles(group, kind);
        match contract.signal.shortfall() {
            None => {
                bundled.extend(is_bundled.then(|| format!("{kind}.{group}")));
                checked.extend((!is_bundled || !options.keep_bundled).then_some((crd, contract)));
            }
            Some(why) => {
                let why = if wanted.is_some_and(|wanted| wanted.is_silent()) { "kptfile says so" } else { why };
                let remark = format!("{kind}.{group} has no signal of health, and gets no check: {why}");
                comments += &format!("# {remark}\n");
                context.note(remark);
            }
        }
    }

    if !bundled.is_empty() {
        let fate = if options.keep_bundled { "stay in use" } else { "these replace, unless you pass --keep-bundled" };
        let remark = format!(
            "Argo CD {} has its own scripts for {}, which {fate}",
            argocd::RELEASE,
            text::count(bundled.len(), "kind")
        );
        comments += &format!("# {remark}:\n{}", bundled.iter().map(|kind| format!("#   {kind}\n")).collect::<String>());
        context.note(format!("{remark}: {}", text::some_of(&bundled, if context.verbose() { usize::MAX } else { 20 })));
    }

    let scripts_at: &[&str] = if options.form == Some(Form::Values) { &["configs", "cm"] } else { &["data"] };
    let document = match options.tool {
        Tool::Argocd => for_argocd(context, &checked, options.form.unwrap_or(Form::Configmap)),
        Tool::Flux => for_flux(&checked)?,
    };
    context.print(&match (context.format, options.tool) {
        (Format::Json, _) => format!("{document:#}\n"),
        (_, Tool::Argocd) => comments + &yaml::with_shared_texts(&document, scripts_at),
        (_, Tool::Flux) => comments + &yaml::to_string(&document),
    })?;
    context.status("Wrote", format!("checks for {}", text::count(checked.len(), "kind")));
    Ok(Outcome::Passed)
}

/// One CRD for each kind that is asked for, by group and kind.
fn chosen<'a>(objects: &'a [Object], patterns: &[String]) -> Result<Vec<Crd<'a>>> {
    let matches = |pattern: &str, crd: Crd<'_>| {
        [crd.name(), crd.resource_kind()].iter().any(|name| text::glob_matches(pattern, name))
    };
    if let Some(unused) = patterns.iter().find(|pattern| !Crd::among(objects).any(|crd| matches(pattern, crd))) {
        let kinds = text::some_of(Crd::among(objects).map(Crd::resource_kind), 8);
        bail!(problem(format!("no CRD matches --kind {unused}"), format!("the kinds are: {kinds}")));
    }
    let mut crds = BTreeMap::new();
    for crd in
        Crd::among(objects).filter(|crd| patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, *crd)))
    {
        let (group, kind) = (crd.resource_group(), crd.resource_kind());
        if !names::is_dns_subdomain(group)
            || !names::is_dns_label(&kind.to_ascii_lowercase())
            || crd.storage_version().is_none()
        {
            bail!(problem(
                format!("{} in {} lacks a valid group, kind or storage version", crd::id(crd.name()), crd.origin.file),
                "`crdpack verify` says what an API server would refuse in it"
            ));
        }
        crds.insert((group, kind), crd);
    }
    Ok(crds.into_values().collect())
}

fn for_argocd(context: &Context, checked: &[(Crd<'_>, Contract)], form: Form) -> Value {
    let key =
        |crd: &Crd<'_>| format!("resource.customizations.health.{}_{}", crd.resource_group(), crd.resource_kind());
    let kinds: Vec<_> = checked.iter().map(|(crd, contract)| (crd.resource_kind(), contract)).collect();
    let scripts = argocd::scripts(&kinds).into_iter().map(Value::from);
    let entries: Map<String, Value> = checked.iter().map(|(crd, _)| key(crd)).zip(scripts).collect();
    let size: usize = entries.iter().map(|(key, script)| key.len() + script.as_str().map_or(0, str::len)).sum();
    if size > crd::ANNOTATION_BYTES {
        let limit = if size > CONFIG_MAP_BYTES { "a ConfigMap can hold" } else { "client-side apply can take" };
        context.warn(format!("the scripts come to {} kB, more than {limit}; choose kinds with --kind", size / 1000));
    }
    match form {
        Form::Configmap => {
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": entries})
        }
        Form::Values => json!({"configs": {"cm": entries}}),
    }
}

/// Flux goes by the group and kind alone, and refuses a second entry for another version.
fn for_flux(checked: &[(Crd<'_>, Contract)]) -> Result<Value> {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry<'a> {
        api_version: String,
        kind: &'a str,
        #[serde(flatten)]
        expressions: cel::Expressions,
    }
    let entries = checked.iter().map(|(crd, contract)| Entry {
        api_version: format!("{}/{}", crd.resource_group(), crd.storage_version().unwrap_or_default()),
        kind: crd.resource_kind(),
        expressions: cel::expressions(contract),
    });
    Ok(json!({"spec": {"healthCheckExprs": serde_json::to_value(entries.collect::<Vec<_>>())?}}))
}
