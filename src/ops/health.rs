//! `crdpack health`: health checks for Argo CD or Flux, from a chart's CRDs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::target::{RenderFlags, Target, read_objects};
use crate::context::{Context, Outcome};
use crate::crd::{self, Crd};
use crate::error::problem;
use crate::health::{Contract, cel, dependencies, lua};
use crate::kube::{Object, names, yaml};
use crate::manifest::health::HealthConfig;
use crate::manifest::{CHART_DIR, Kptfile};
use crate::report::Format;
use crate::text;

/// The most that a ConfigMap holds.
const CONFIG_MAP_BYTES: usize = 1 << 20;

#[derive(Debug, clap::Args)]
pub struct Options {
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

pub fn run(context: &Context, options: &Options) -> Result<Outcome> {
    if options.tool == Tool::Flux && options.form.is_some() {
        bail!(problem("Flux's checks have only one form", "leave out --as, or use --for argocd"));
    }
    if !matches!(context.format, Format::Text | Format::Json) {
        bail!(problem("health checks are YAML or JSON, not a report", "use --format text or --format json"));
    }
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

    let (mut checked, mut comments) = (Vec::new(), String::new());
    for crd in crds {
        let (group, kind) = (crd.resource_group(), crd.resource_kind());
        let wanted = config.kind(group, kind);
        let contract = Contract::of_crd(crd, wanted);
        match contract.signal.shortfall() {
            None => checked.push((crd, contract)),
            Some(why) => {
                let why = if wanted.is_some_and(|wanted| wanted.is_silent()) { "kptfile says so" } else { why };
                let remark = format!("{kind}.{group} has no signal of health, and gets no check: {why}");
                comments += &format!("# {remark}\n");
                context.note(remark);
            }
        }
    }

    let document = match options.tool {
        Tool::Argocd => for_argocd(context, &checked, options.form.unwrap_or(Form::Configmap)),
        Tool::Flux => for_flux(&checked)?,
    };
    context.print(&match context.format {
        Format::Json => format!("{document:#}\n"),
        _ => comments + &yaml::to_string(&document),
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
    let entry = |(crd, contract): &(Crd<'_>, Contract)| {
        let key = format!("resource.customizations.health.{}_{}", crd.resource_group(), crd.resource_kind());
        (key, Value::from(lua::script(contract)))
    };
    let entries: Map<String, Value> = checked.iter().map(entry).collect();
    let size: usize = entries.iter().map(|(key, script)| key.len() + script.as_str().map_or(0, str::len)).sum();
    if size > crd::CLIENT_SIDE_APPLY_BYTES {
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

/// What says how kinds report their health: objects among which are CRDs, and `kptfile`.
pub struct Definitions {
    pub objects: Vec<Object>,
    pub config: HealthConfig,
}

impl Definitions {
    /// From a chart, or from a file or folder of plain YAML with the `kptfile` of the working folder.
    pub fn load(context: &Context, named: Option<&Path>, flags: &RenderFlags) -> Result<Self> {
        if let Some(files) =
            named.map(|named| plain_files(context, named)).transpose()?.filter(|files| !files.is_empty())
        {
            let objects = files.iter().map(|file| read_objects(context, file)).collect::<Result<Vec<_>>>()?.concat();
            return Ok(Self { objects, config: config_of(Kptfile::find(&context.dir)?.as_ref())? });
        }
        let target = Target::load(context, named, flags)?;
        let config = config_of(target.kptfile())?;
        Ok(Self { objects: target.render(context)?, config })
    }
}

/// The `health` section, once it is known to make sense.
pub fn config_of(kptfile: Option<&Kptfile>) -> Result<HealthConfig> {
    let config = kptfile.map(|kptfile| kptfile.health.clone()).unwrap_or_default();
    config.validate()?;
    dependencies::check(&config.dependencies)?;
    Ok(config)
}

pub fn holds_chart(dir: &Path) -> bool {
    [dir, &dir.join(CHART_DIR)].iter().any(|dir| dir.join("Chart.yaml").is_file())
}

/// The YAML and JSON files that `named` is or holds; none if it is a chart or a package.
fn plain_files(context: &Context, named: &Path) -> Result<Vec<PathBuf>> {
    let is_manifest = |path: &Path| {
        path.extension().is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending == *known))
    };
    let path = context.path(named);
    if !path.is_dir() {
        return Ok(Vec::from_iter((named == Path::new("-") || is_manifest(named)).then(|| named.to_owned())));
    }
    if holds_chart(&path) || Kptfile::find(&path)?.is_some() {
        return Ok(Vec::new());
    }
    let mut files = Vec::new();
    for entry in fs_err::read_dir(path)? {
        let entry = entry?;
        let inner = named.join(entry.file_name());
        if !entry.file_name().as_encoded_bytes().starts_with(b".")
            && (entry.file_type()?.is_dir() || entry.path().is_file())
        {
            files.extend(plain_files(context, &inner)?);
        }
    }
    files.sort();
    Ok(files)
}
