//! Gives Helm the post-renderers of a HelmRelease.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use crate::gitops::flux::PostRenderer;
use crate::helm::render::Kustomize;
use crate::util::text::word;
use crate::yaml;

/// Writes a script that runs them in turn, and gives Helm's flag for it. `home` is the folder of Helm's kubeconfig.
pub fn install(renderers: &[PostRenderer], home: &Path, is_helm_3: bool) -> Result<String> {
    let plugins = home.join("helm_data_home/plugins");
    fs_err::create_dir_all(&plugins)?;
    let name = format!("post-renderer-{}", fs_err::read_dir(&plugins)?.count());
    let folder = if is_helm_3 { tempfile::tempdir_in(home)?.keep() } else { plugins.join(&name) };
    let kustomize = Kustomize::locate()?.command_line();
    let mut script = format!("#!/bin/sh\nset -e\ncd {}\ncat > objects.yaml\n", word(&folder.to_string_lossy()));
    for (step, renderer) in renderers.iter().enumerate() {
        let settings = json!({"resources": ["objects.yaml"], "patches": renderer.patches, "images": renderer.images});
        fs_err::create_dir_all(folder.join(step.to_string()))?;
        fs_err::write(folder.join(format!("{step}/kustomization.yaml")), yaml::to_string(&settings))?;
        script += &format!("mv objects.yaml {step}\n{kustomize} {step} > objects.yaml\n");
    }
    let program = folder.join("run");
    fs_err::write(&program, script + "cat objects.yaml\n")?;
    fs_err::set_permissions(&program, std::fs::Permissions::from_mode(0o700))?;
    if is_helm_3 {
        return Ok(format!("--post-renderer={}", program.display()));
    }
    // Helm 4 runs only a plugin.
    let plugin = json!({
        "apiVersion": "v1", "type": "postrenderer/v1", "name": name, "version": "1.0.0", "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": "sh", "args": [program]}]},
    });
    fs_err::write(folder.join("plugin.yaml"), yaml::to_string(&plugin))?;
    Ok(format!("--post-renderer={name}"))
}
