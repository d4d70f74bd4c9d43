//! Runs helmfile, only to have its templates filled in. It fetches no chart, and reads no release's secrets.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};

use super::{Helm, find_program, run};
use crate::util::cleanup::PrivateFolder;
use crate::util::error::problem;
use crate::yaml;

pub struct Helmfile {
    program: PathBuf,
    helm: PathBuf,
}

/// One helmfile, with its templates, bases and environment worked in.
pub struct State {
    pub file: PathBuf,
    pub value: Value,
}

impl Helmfile {
    pub fn locate(helm: &Helm) -> Result<Self> {
        let Some(program) = find_program(Path::new("helmfile")) else {
            bail!(problem("a helmfile is read by helmfile, which is not on PATH", "install helmfile 1.0 or later"));
        };
        Ok(Self { program, helm: std::path::absolute(helm.program())? })
    }

    /// The helmfile, and those that it includes.
    pub fn states(&self, file: &Path) -> Result<Vec<State>> {
        self.build(file, file.parent().unwrap_or(file), &[])
    }

    /// A `.gotmpl` file of a release's values. `--embed-values` on the helmfile itself would need every secret file.
    pub fn values(&self, state: &State, release: &Value, template: &Path) -> Result<Value> {
        let environment = std::env::var("HELMFILE_ENVIRONMENT").ok().filter(|name| !name.is_empty());
        let environment = environment.unwrap_or("default".to_owned());
        let mut alone = json!({"values": [template]});
        for key in ["name", "namespace", "chart", "version", "labels", "kubeContext"] {
            if let Some(value) = release.get(key) {
                alone[key] = value.clone();
            }
        }
        let values = crate::helm::chart::values::merged([&state.value["renderedvalues"]]);
        let environments = json!({"environments": {environment: {"values": [values]}}});
        let scratch = PrivateFolder::new()?;
        let file = scratch.path().join("helmfile.yaml");
        let releases = json!({"releases": [alone]});
        fs_err::write(&file, format!("{}---\n{}", yaml::to_string(&environments), yaml::to_string(&releases)))?;
        let states = self.build(&file, scratch.path(), &["--embed-values"])?;
        Ok(states.last().map(|state| state.value["releases"][0]["values"][0].clone()).unwrap_or_default())
    }

    fn build(&self, file: &Path, folder: &Path, flags: &[&str]) -> Result<Vec<State>> {
        // With a local chart in place of each, helmfile downloads none, and still prints their names.
        let no_chart = PrivateFolder::new()?;
        fs_err::write(no_chart.path().join("Chart.yaml"), "apiVersion: v2\nname: none\nversion: 1.0.0\n")?;
        let mut command = Command::new(&self.program);
        command.current_dir(folder).args(["build", "--quiet", "--no-color", "--skip-deps"]).args(flags);
        command.arg("--file").arg(file).arg("--chart").arg(no_chart.path()).arg("--helm-binary").arg(&self.helm);
        command.arg("--allow-no-matching-release").env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true");
        // In debug mode it prints what it renders.
        command.env_remove("HELMFILE_DEBUG").env_remove("HELMFILE_LOG_LEVEL");
        let output = run(command, "helmfile")?;
        if !output.status.success() {
            // The lines after the cause quote the file, which may hold a secret.
            let said = String::from_utf8_lossy(&output.stderr);
            let mut lines = said.lines().filter(|line| !line.is_empty() && !line.starts_with("WARNING"));
            let cause = lines.clone().find(|line| line.starts_with("in ")).or(lines.next()).unwrap_or_default();
            bail!(problem(
                format!("helmfile fails: {cause}"),
                "run `helmfile build` on it, and correct what it names; HELMFILE_ENVIRONMENT chooses the environment"
            ));
        }
        let printed = format!("\n{}", String::from_utf8_lossy(&output.stdout));
        let mut states = Vec::new();
        for document in printed.split("\n---\n#  Source: ").skip(1) {
            let (source, text) = document.split_once('\n').unwrap_or((document, ""));
            let value = yaml::parse(text).context("cannot read what helmfile printed")?;
            states.push(State { file: folder.join(source.trim()), value });
        }
        Ok(states)
    }
}
