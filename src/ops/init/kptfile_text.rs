//! The text of a new `kptfile`.

use anyhow::Result;
use serde_json::{Value, json};

use super::InitOptions;
use crate::kube::yaml;
use crate::manifest::{API_VERSION, CrdLocation, Layout};
use crate::render::RenderOptions;
use crate::source::SourceSpec;
use crate::source::version::without_v;

pub struct Settings {
    pub release: Value,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    pub upstream: SourceSpec,
    pub layout: Layout,
    pub suffix: Option<String>,
    pub enable: Value,
    pub disable: Value,
    pub sources: Vec<SourceSpec>,
    /// None until something chooses one.
    pub location: Option<CrdLocation>,
}

impl Settings {
    pub fn new(options: &InitOptions, render: &RenderOptions, upstream: SourceSpec, version: &str) -> Result<Self> {
        let source = |source: &String| Ok(following(&SourceSpec::from_argument(source, None, None)?, version));
        Ok(Self {
            release: json!({"name": render.name, "namespace": render.namespace}),
            kube_version: render.kube_version.clone(),
            api_versions: render.api_versions.clone(),
            upstream: SourceSpec { version: Some(version.to_owned()), ..following(&upstream, version) },
            layout: options.layout.unwrap_or_default(),
            suffix: options.suffix.clone(),
            enable: json!({}),
            disable: json!({}),
            sources: options.crd_sources.iter().map(source).collect::<Result<_>>()?,
            location: options.location,
        })
    }

    pub fn to_text(&self) -> String {
        let mut head = json!({
            "apiVersion": API_VERSION,
            "kind": "Package",
            "release": self.release,
            "kubeVersion": self.kube_version,
        });
        if !self.api_versions.is_empty() {
            head["apiVersions"] = json!(self.api_versions);
        }
        head["upstream"] = json!(self.upstream);
        head["layout"] = json!(self.layout);
        if let Some(suffix) = &self.suffix {
            head["suffix"] = suffix.as_str().into();
        }
        let mut text = format!(
            "# What to package. Move to another release with `crdpack bump`; after any other edit, run `crdpack sync`.\n{}crds:\n",
            yaml::to_string(&head)
        );
        for (key, value, comment) in [
            ("enable", self.enable.clone(), "upstream values that make it render all its CRDs"),
            ("disable", self.disable.clone(), "upstream values that stop it installing them itself"),
            ("sources", json!(self.sources), "CRDs that the chart release lacks"),
            ("location", json!(self.location.unwrap_or_default()), "chart, subchart or in-place"),
            ("keeper", true.into(), "the template that upgrades and guards them"),
        ] {
            if value != json!({}) && value != json!([]) {
                let entry = yaml::to_string(&json!({key: value}));
                let (first, rest) = entry.split_once('\n').unwrap_or_default();
                text += &format!("  {first} # {comment}\n");
                text.extend(rest.lines().map(|line| format!("  {line}\n")));
            }
        }
        text
    }
}

/// The source with `{version}` wherever it spells the version out, so that one pin moves everything.
pub fn following(source: &SourceSpec, version: &str) -> SourceSpec {
    let follow = |text: &Option<String>| text.as_deref().map(|text| with_placeholder(text, version));
    // In a URL or a path the version may also be part of a host or a folder above, by chance.
    let follow_below_host = |url: &str| {
        let (origin, path) = url.split_at(url.match_indices('/').nth(2).map_or(url.len(), |(at, _)| at));
        origin.to_owned() + &with_placeholder(path, version)
    };
    SourceSpec {
        git_ref: follow(&source.git_ref),
        url: source.url.as_deref().map(follow_below_host),
        path: follow(&source.path),
        ..source.clone()
    }
}

fn with_placeholder(text: &str, version: &str) -> String {
    let is_whole = |at: usize| {
        let (before, after) = (&text[..at], &text[at + version.len()..]);
        let continues = after.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
        !before.ends_with(|c: char| c.is_ascii_digit() || c == '.') && !continues
    };
    let (mut out, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(version).filter(|(at, _)| without_v(version).contains('.') && is_whole(*at)) {
        out.extend([&text[copied..at], "{version}"]);
        copied = at + version.len();
    }
    out + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_version_becomes_the_placeholder() {
        assert_eq!(with_placeholder("v1.2.3/a-1.2.3.tgz", "1.2.3"), "v{version}/a-{version}.tgz");
        assert_eq!(with_placeholder("11.2.3/1.2.30/1.2.3.4", "1.2.3"), "11.2.3/1.2.30/1.2.3.4");
    }
}
