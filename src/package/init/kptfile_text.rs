//! The text of a new `kptfile`.

use anyhow::Result;
use serde_json::{Value, json};

use super::InitOptions;
use crate::helm::render::RenderOptions;
use crate::package::{API_VERSION, CrdLocation, Layout, RenderOnly};
use crate::source::SourceSpec;
use crate::yaml;

#[derive(Default)]
pub struct NewKptfile {
    pub release: Value,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    pub upstream: Option<SourceSpec>,
    pub layout: Layout,
    pub editable: bool,
    pub suffix: Option<String>,
    pub enable: Value,
    pub disable: Value,
    pub strip: bool,
    pub sources: Vec<SourceSpec>,
    pub exclude: Vec<String>,
    pub render_only: RenderOnly,
    /// None until something chooses one.
    pub location: Option<CrdLocation>,
}

impl NewKptfile {
    pub fn new(
        options: &InitOptions,
        render: &RenderOptions,
        upstream: Option<SourceSpec>,
        version: &str,
    ) -> Result<Self> {
        let source = |source: &String| Ok(SourceSpec::from_argument(source, None, None)?.following(version));
        let is_crds_only = options.crds_only || upstream.as_ref().is_some_and(|it| it.manifests.is_some());
        let layout = if is_crds_only { Layout::Crds } else { options.layout.unwrap_or_default() };
        Ok(Self {
            strip: !options.no_strip && layout != Layout::Crds && options.location != Some(CrdLocation::InPlace),
            exclude: Vec::new(),
            render_only: RenderOnly::default(),
            release: json!({"name": render.name, "namespace": render.namespace}),
            kube_version: render.kube_version.clone(),
            api_versions: render.api_versions.clone(),
            upstream: upstream.map(|it| SourceSpec { version: Some(version.to_owned()), ..it.following(version) }),
            layout,
            editable: true,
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
        if let Some(upstream) = &self.upstream {
            head["upstream"] = json!(upstream);
        }
        head["layout"] = json!(self.layout);
        if !self.editable {
            head["editable"] = false.into();
        }
        if let Some(suffix) = &self.suffix {
            head["suffix"] = suffix.as_str().into();
        }
        if json!(self.render_only) != json!({}) {
            head["renderOnly"] = json!(self.render_only);
        }
        let mut text = format!(
            "# What to package. Move to another release with `crdpack bump`; after any other edit, run `crdpack sync`.\n{}crds:\n",
            yaml::to_string(&head)
        );
        for (key, value, comment) in [
            ("enable", self.enable.clone(), "upstream values that make it render all its CRDs"),
            ("disable", self.disable.clone(), "upstream values that stop it installing them itself"),
            ("strip", self.strip.into(), "take the CRDs out of upstream's files, for the keeper to render"),
            ("exclude", json!(self.exclude), "CRDs to leave out"),
            ("sources", json!(self.sources), "CRDs that the chart release lacks"),
            ("location", json!(self.location.unwrap_or_default()), "chart, subchart or in-place"),
            ("keeper", true.into(), "the template that upgrades and guards them"),
        ] {
            if ![json!({}), json!([]), json!(false)].contains(&value) {
                let entry = yaml::to_string(&json!({key: value}));
                let (first, rest) = entry.split_once('\n').unwrap_or_default();
                text += &format!("  {first} # {comment}\n");
                text.extend(rest.lines().map(|line| format!("  {line}\n")));
            }
        }
        text
    }
}
