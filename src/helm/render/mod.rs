//! The only code that runs Helm, kustomize and helmfile.

mod deploy;
mod go_template;
pub mod helmfile;
mod kustomize;
mod output;
mod process;
mod secrets;

use std::borrow::Cow;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context as _, Result};
use serde::Serialize;
use serde_json::{Value, json};

pub use deploy::HelmResult;
pub use kustomize::{Kustomize, as_kustomized};
pub use output::{Rendered, read as read_stream};
pub use process::{find_program, run};
pub use secrets::{Secrets, likely_secrets, mask_secrets_in};

use crate::helm::chart::content_digest;
use crate::helm::chart::values::{self, Typing};
use crate::helm::chart::{Chart, archive};
use crate::k8s::Object;
use crate::package::keeper::{self, Keepers};
use crate::util::cleanup::PrivateFolder;
use crate::util::context::Context;
use crate::util::digest::Digest;
use crate::util::error::problem;

/// Helm's own default differs between its majors, and a render should not.
pub const DEFAULT_KUBE_VERSION: &str = "1.34.0";

#[derive(Debug, Clone, Serialize)]
pub struct RenderOptions {
    pub name: String,
    pub namespace: String,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    /// As `-f` files; later ones win.
    pub values: Vec<Value>,
    /// As `--set` arguments and their like, which win over `values`.
    pub set: Vec<(Typing, String)>,
    /// Values that the chart needs in order to render, and that no user gave. They lose to all others.
    pub render_only: Value,
}

impl RenderOptions {
    /// For a chart that is no release of the user's.
    pub fn plain(chart_name: &str, values: Value) -> Self {
        let name = chart_name.to_lowercase().replace('_', "-");
        let kube_version = DEFAULT_KUBE_VERSION.to_owned();
        Self {
            namespace: name.clone(),
            name,
            kube_version,
            api_versions: Vec::new(),
            values: vec![values],
            set: Vec::new(),
            render_only: Default::default(),
        }
    }

    pub fn with_values(&self, values: Value) -> Self {
        let mut options = self.clone();
        options.values.push(values);
        options
    }

    /// The same release, with these values in place of all that were given.
    pub fn with_only(&self, values: Value) -> Self {
        Self { values: vec![values], set: Vec::new(), ..self.clone() }
    }

    pub fn with_render_only(&self, render_only: Value) -> Self {
        Self { render_only, ..self.clone() }
    }

    /// What Helm gets as one `-f` file.
    pub fn values_file(&self) -> Value {
        values::merged([&self.render_only].into_iter().chain(&self.values))
    }

    /// Everything given on top of the chart's own values.
    pub fn supplied_values(&self) -> Result<Value> {
        let mut supplied = values::merged(&self.values);
        self.set.iter().try_for_each(|(typing, set)| values::apply_set(&mut supplied, set, *typing))?;
        Ok(supplied)
    }
}

#[derive(Debug, Clone)]
pub struct Helm {
    program: PathBuf,
    context: Context,
}

/// A chart written where Helm can read it, for any number of renders.
pub struct Staged<'a> {
    helm: &'a Helm,
    chart: Chart,
    folder: PrivateFolder,
    skip_schema: bool,
    is_upgrade: bool,
}

impl Helm {
    /// Finds the program without starting it.
    pub fn locate(context: &Context) -> Result<Self> {
        let wanted = context.helm.as_deref().unwrap_or(Path::new("helm"));
        let program = find_program(wanted).ok_or_else(|| {
            problem(
                format!("cannot find Helm: there is no program `{}`", wanted.display()),
                "install Helm 3 or 4 on PATH, or name it with --helm or HELM_BIN",
            )
        })?;
        Ok(Self { program, context: context.clone() })
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    pub fn stage(&self, chart: &Chart) -> Result<Staged<'_>> {
        let folder = PrivateFolder::new()?;
        archive::write_stored(chart, BufWriter::new(fs_err::File::create(folder.path().join(ARCHIVE))?))?;
        let skip_schema = self.context.offline && has_remote_schema(chart)?;
        if skip_schema {
            self.context.note(format!("the values schema of {} needs the network, so it is not applied", chart.name()));
        }
        Ok(Staged { helm: self, chart: chart.clone(), folder, skip_schema, is_upgrade: false })
    }

    /// Every object of the release, `crds/` and hooks included.
    pub fn render(&self, chart: &Chart, options: &RenderOptions) -> Result<Vec<Object>> {
        self.stage(chart)?.render(options)
    }
}

const ARCHIVE: &str = "chart.tgz";

impl Staged<'_> {
    /// Equal for two renders of the same files with the same options.
    pub fn key(&self, options: &RenderOptions) -> Digest {
        let RenderOptions { name, namespace, kube_version, api_versions, set, .. } = options;
        let files = content_digest(self.chart.files());
        let all = json!([files, name, namespace, kube_version, api_versions, set, options.values_file()]);
        Digest::of(all.to_string())
    }

    /// For values that are made up to see what the templates do with them.
    pub fn without_schema(self) -> Self {
        Self { skip_schema: true, ..self }
    }

    pub fn skips_schema(&self) -> bool {
        self.skip_schema
    }

    /// Renders with `.Release.IsUpgrade` set so from now on.
    pub fn for_upgrade(self, is_upgrade: bool) -> Self {
        Self { is_upgrade, ..self }
    }

    pub fn render(&self, options: &RenderOptions) -> Result<Vec<Object>> {
        self.render_leniently(options)?.all_readable()
    }

    /// For a caller that reports a broken file in `crds/`, and goes on.
    pub fn render_leniently(&self, options: &RenderOptions) -> Result<Rendered> {
        self.template(options, &["--include-crds"])
    }

    /// Without `crds/`, which is the same in every render and often most of it.
    pub fn render_templates(&self, options: &RenderOptions) -> Result<Vec<Object>> {
        self.template(options, &[])?.all_readable()
    }

    fn template(&self, options: &RenderOptions, flags: &[&str]) -> Result<Rendered> {
        let name = self.chart.name();
        self.helm.context.detail("Rendering", format!("{name} as {}/{}", options.namespace, options.name));
        let mut output = self.run(self.template_command(options, flags), options)?;
        // On a cluster the keeper goes on when values turn a CRD off, so find out which CRDs it would render there.
        let mut rendering_all = None;
        if String::from_utf8_lossy(&output.stderr).contains(keeper::STOPS_OVER_VALUES) {
            let keepers = Keepers::of(&self.chart, &options.supplied_values()?);
            let mut options = options.clone();
            options.set.extend(keepers.rendering_all().map(|argument| (Typing::Inferred, argument)));
            output = self.run(self.template_command(&options, flags), &options)?;
            rendering_all = Some(keepers);
        }
        if !output.status.success() {
            let supplied = options.supplied_values().unwrap_or_default();
            let secrets = Secrets::by_key(&values::merged([&options.values_file(), &supplied]));
            return Err(output::failure(name, &secrets.mask(&String::from_utf8_lossy(&output.stderr), &self.chart)));
        }
        // The lossy conversion is several times slower, even where it has nothing to replace.
        let stream = str::from_utf8(&output.stdout).map_or_else(|_| String::from_utf8_lossy(&output.stdout), Cow::from);
        let mut rendered =
            read_stream(&stream, None).with_context(|| format!("cannot read what Helm rendered for {name}"))?;
        keeper::merge_copies(&mut rendered.objects, rendering_all.as_ref());
        Ok(rendered)
    }

    fn template_command(&self, options: &RenderOptions, flags: &[&str]) -> Command {
        let mut command = Command::new(&self.helm.program);
        command.arg("template").args(flags).arg(format!("--kube-version={}", options.kube_version));
        command.args(options.api_versions.iter().map(|version| format!("--api-versions={version}")));
        command.args(self.is_upgrade.then_some("--is-upgrade"));
        command
    }

    /// Adds the release, its values and the chart to a Helm command, and runs it.
    fn run(&self, mut command: Command, options: &RenderOptions) -> Result<Output> {
        for values in [&options.values_file(), &options.supplied_values().unwrap_or_default()] {
            secrets::mask_values(&self.helm.context.mask, values, Some(&self.chart));
        }
        let mut values = tempfile::NamedTempFile::new_in(self.folder.path())?;
        values.write_all(crate::yaml::to_string(&options.values_file()).as_bytes())?;
        command.arg(format!("--namespace={}", options.namespace)).arg("--values").arg(values.path());
        command.args(options.set.iter().map(|(typing, set)| format!("{}={set}", typing.flag())));
        command.args(self.skip_schema.then_some("--skip-schema-validation"));
        command.arg("--").arg(&options.name).arg(self.folder.path().join(ARCHIVE));
        // In debug mode Helm prints rendered Secrets when it fails.
        command.env_remove("HELM_DEBUG").env("TZ", "UTC");
        // With the SQL driver, even a render connects to the database.
        command.env_remove("HELM_DRIVER");
        if std::env::var_os("GOGC").is_none() && std::env::var_os("GOMEMLIMIT").is_none() {
            // A run is short and makes much garbage, so Go need not collect until memory matters.
            command.env("GOGC", "400").env("GOMEMLIMIT", "2GiB");
        }
        run(command, "Helm")
    }
}

/// Helm fetches a schema's remote `$ref` while it renders.
fn has_remote_schema(chart: &Chart) -> Result<bool> {
    Ok(chart.family()?.iter().any(|member| !crate::helm::chart::schema::remote_references(member.chart).is_empty()))
}
