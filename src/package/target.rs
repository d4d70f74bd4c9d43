//! The chart that a command is about, and how to render it.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::Value;

use crate::helm::chart::CHART_DIR;
use crate::helm::chart::values::{self, Typing};
use crate::helm::chart::{Chart, is_manifest};
use crate::helm::render::{DEFAULT_KUBE_VERSION, Helm, RenderOptions};
use crate::k8s::Object;
use crate::package::{Kptfile, Profile};
use crate::package::{Package, PackageFile};
use crate::util::context::Context;
use crate::util::error::problem;

/// Helm's flags, for the commands that render.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Rendering")]
pub struct RenderFlags {
    /// Set values, as Helm does (a.b=1,c=2)
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Set values that stay strings, as Helm does
    #[arg(long, value_name = "KEY=VALUE")]
    pub set_string: Vec<String>,
    /// Set values from JSON, as Helm does
    #[arg(long, value_name = "KEY=JSON")]
    pub set_json: Vec<String>,
    /// Set values to the text of files, as Helm does
    #[arg(long, value_name = "KEY=FILE")]
    pub set_file: Vec<String>,
    /// Read values from a file
    #[arg(short = 'f', long = "values", value_name = "FILE")]
    pub values_files: Vec<PathBuf>,
    /// The release's name [default: kptfile's, else the chart's name]
    #[arg(long)]
    pub name: Option<String>,
    /// The release's namespace [default: kptfile's, else the release's name]
    #[arg(short, long, default_value = namespace_given_to_helm(), hide_default_value = true)]
    pub namespace: Option<String>,
    /// The Kubernetes version to render for [default: kptfile's, else 1.34.0]
    #[arg(long, value_name = "VERSION")]
    pub kube_version: Option<String>,
    /// Further APIs that the cluster has (group/version, or group/version/Kind)
    #[arg(short, long, value_name = "API", value_delimiter = ',')]
    pub api_versions: Vec<String>,
}

impl RenderFlags {
    /// The flags over what `kptfile` says, over the defaults for a chart of this name.
    pub fn options(&self, context: &Context, chart_name: &str, kptfile: Option<&Kptfile>) -> Result<RenderOptions> {
        let choose = |flag: &Option<String>, written: fn(&Kptfile) -> &Option<String>, default: &str| {
            flag.as_deref().or_else(|| written(kptfile?).as_deref()).unwrap_or(default).to_owned()
        };
        let name = choose(&self.name, |kptfile| &kptfile.release.name, &chart_name.to_lowercase().replace('_', "-"));
        let options = RenderOptions {
            namespace: choose(&self.namespace, |kptfile| &kptfile.release.namespace, &name),
            name,
            kube_version: choose(&self.kube_version, |kptfile| &kptfile.kube_version, DEFAULT_KUBE_VERSION),
            api_versions: [kptfile.map_or(&[][..], |kptfile| &kptfile.api_versions), &self.api_versions].concat(),
            values: self.values_files.iter().map(|file| values::read(&context.path(file))).collect::<Result<_>>()?,
            set: self.assignments(context),
            render_only: Value::Null,
        };
        options.supplied_values().map(|_| options)
    }

    /// In the order in which Helm applies them, whatever their order on the command line.
    pub fn assignments(&self, context: &Context) -> Vec<(Typing, String)> {
        let from_folder = |entry: &str| match entry.split_once('=') {
            Some((key, file)) => {
                format!("{key}={}", context.path(file).display().to_string().replace('\\', r"\\").replace(',', r"\,"))
            }
            None => entry.to_owned(),
        };
        let files = self.set_file.iter().flat_map(|entries| entries.split(',')).map(from_folder).collect();
        let flags = [
            (Typing::Json, &self.set_json),
            (Typing::Inferred, &self.set),
            (Typing::Strings, &self.set_string),
            (Typing::File, &files),
        ];
        flags.into_iter().flat_map(|(typing, texts)| texts.iter().map(move |text| (typing, text.clone()))).collect()
    }
}

/// Run as a plugin, crdpack never sees `-n`: Helm takes it and sets a variable, to `default` if there was none.
fn namespace_given_to_helm() -> Option<&'static str> {
    std::env::var("HELM_PLUGIN_NAME").ok().filter(|plugin| plugin == "crdpack")?;
    std::env::var("HELM_NAMESPACE").ok().filter(|namespace| namespace != "default").map(|namespace| &*namespace.leak())
}

pub struct Target {
    pub chart: Chart,
    /// The chart's folder or archive.
    pub path: PathBuf,
    /// The package whose chart this is, if it is one's.
    pub package: Option<Package>,
    pub options: RenderOptions,
}

impl Target {
    /// A package's chart as it is planned in memory.
    pub fn planned(context: &Context, chart: Chart, kptfile: &Kptfile, flags: &RenderFlags) -> Result<Self> {
        let package = Some(Package::new(context.dir.clone(), kptfile.clone(), &chart));
        Self::new(context, chart, context.path(CHART_DIR), package, flags)
    }

    fn new(
        context: &Context,
        chart: Chart,
        path: PathBuf,
        package: Option<Package>,
        flags: &RenderFlags,
    ) -> Result<Self> {
        let mut options = flags.options(context, chart.name(), package.as_ref().map(|package| &package.kptfile))?;
        if let Some(Package { dir, kptfile, upstream: Some(upstream) }) = &package {
            options.render_only = kptfile.render_only.of_package(dir, upstream)?;
        }
        Ok(Self { chart, path, package, options })
    }

    /// The chart named, else the package's, else the one in `chart/` or in the folder itself.
    pub fn load(context: &Context, named: Option<&Path>, flags: &RenderFlags) -> Result<Self> {
        let given = named.map_or(context.dir.clone(), |named| context.path(named));
        let holds_chart = |dir: &Path| dir.join("Chart.yaml").is_file();
        let path =
            if !holds_chart(&given) && holds_chart(&given.join(CHART_DIR)) { given.join(CHART_DIR) } else { given };
        let path = path.strip_prefix(".").ok().filter(|rest| *rest != Path::new("")).unwrap_or(&path).to_owned();
        if path.is_dir() && !holds_chart(&path) {
            let help = match Kptfile::find(&path)? {
                Some(_) => "run `crdpack sync` to write the package's chart",
                None if named.is_some() => {
                    "name a chart's folder or archive; for a GitOps folder, run `verify`, `diff` or `preflight` with --umbrella"
                }
                None => "name a chart's folder or archive, or start a package with `crdpack init`",
            };
            bail!(problem(format!("there is no Chart.yaml in {0} or in {0}/{CHART_DIR}", path.display()), help));
        }
        if path.is_file() && is_manifest(&path.to_string_lossy()) {
            bail!(problem(
                format!("{} is a file of YAML or JSON, not a chart", path.display()),
                "name a chart's folder or archive; objects go to `verify --manifests` or `status --objects`"
            ));
        }
        let chart = Chart::load(&path)?;
        let package = match folder_above_chart(&path) {
            Some(dir) => Kptfile::find(&dir)?.map(|kptfile| Package::new(dir, kptfile, &chart)),
            None => None,
        };
        Self::new(context, chart, path, package, flags)
    }

    pub fn kptfile(&self) -> Option<&Kptfile> {
        self.package.as_ref().map(|package| &package.kptfile)
    }

    /// The options for one of the package's profiles. Flags win over the profile.
    pub fn profile_options(&self, profile: &Profile) -> Result<RenderOptions> {
        let dir = self.package.as_ref().map_or(Path::new("."), |package| &package.dir);
        let mut layers = profile.layers(dir)?;
        layers.extend(self.options.values.iter().cloned());
        Ok(RenderOptions { values: layers, ..self.options.clone() })
    }

    pub fn render(&self, context: &Context) -> Result<Vec<Object>> {
        Helm::locate(context)?.render(&self.chart, &self.options)
    }
}

/// Where the package would be, if `path` is a folder called `chart`.
fn folder_above_chart(path: &Path) -> Option<PathBuf> {
    match path.parent().filter(|_| path.ends_with(CHART_DIR)) {
        Some(dir) if dir == Path::new("") => Some(".".into()),
        Some(dir) => Some(dir.to_owned()),
        None => (path == Path::new(".") && std::env::current_dir().ok()?.ends_with(CHART_DIR)).then(|| "..".into()),
    }
}
