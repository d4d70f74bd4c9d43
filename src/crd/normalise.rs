//! Makes a CRD ready for a file of its own: noise dropped, protection added, upstream's text kept.

use anyhow::{Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{
    ANNOTATION_BYTES, ARGO_SYNC_OPTIONS, Crd, DIGEST, MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, RESOURCE_POLICY,
};
use crate::crd::extract::with_header;
use crate::k8s::{Lookup, Object};
use crate::util::error::problem;
use crate::util::value::{remove_at, set_at};
use crate::yaml;

const CLIENT: [&str; 4] = ["spec", "conversion", "webhook", "clientConfig"];
const VERSION_LABELS: [&str; 3] = ["helm.sh/chart", "app.kubernetes.io/version", "chart"];
/// What an API server adds to an object that was saved from it.
const SERVER_FIELDS: [&str; 5] = ["creationTimestamp", "resourceVersion", "uid", "generation", "managedFields"];

#[derive(Debug, Clone, Copy, Default)]
pub struct Normaliser<'a> {
    /// The versions of the chart and its application: a label that holds one changes with every release.
    pub versions: &'a [String],
    /// The name and namespace of the release that is to own the CRD.
    pub owner: Option<(&'a str, &'a str)>,
    /// Keys of the `service` that replaces a placeholder conversion target.
    pub conversion_service: Option<&'a Value>,
}

/// `<plural>.<group>.yaml`.
pub fn file_name(crd: Crd<'_>) -> Result<String> {
    let name = crd.name();
    let is_label =
        |label: &str| !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if name.len() > 250 || !name.split('.').all(is_label) {
        let cause =
            format!("{} has a CRD named `{name}`, which is not a DNS name and cannot name a file", crd.origin.file);
        bail!(problem(cause, "a CRD's name is <plural>.<group>; report this to the chart's authors"));
    }
    Ok(format!("{name}.yaml"))
}

/// The conversion webhook's `caBundle`, unless it is a placeholder such as `Cg==`.
pub fn ca_bundle(crd: Crd<'_>) -> Option<&str> {
    let encoded = crd.conversion_client()?["caBundle"].as_str()?;
    let decoded = STANDARD.decode(encoded.replace(['\n', '\r', ' '], "")).ok()?;
    memchr::memmem::find(&decoded, b"-----BEGIN CERTIFICATE-----").map(|_| encoded)
}

/// Argo CD's options with those that protect this CRD, each replacing a contrary one.
pub fn sync_options(crd: Crd<'_>) -> String {
    // The margin is for the annotations that we and the installer add.
    let too_large = crd.json_size() + 2048 > ANNOTATION_BYTES;
    sync_options_over(&crd, if too_large { "Prune=false,ServerSideApply=true" } else { "Prune=false" })
}

/// The object's options for Argo CD, with each of `ours` replacing a contrary one.
pub fn sync_options_over(object: &Object, ours: &str) -> String {
    let is_replaced = |option: &str| ours.split(',').any(|our| our.split('=').next() == option.split('=').next());
    let kept = object.annotation_list(ARGO_SYNC_OPTIONS).filter(|option| !option.is_empty() && !is_replaced(option));
    kept.chain([ours]).collect::<Vec<_>>().join(",")
}

impl Normaliser<'_> {
    /// The whole file.
    pub fn file(&self, crd: Crd<'_>) -> String {
        let mut text = with_header(&self.text(crd));
        // The API server does not return this default, so Argo CD would never see the CRD in sync.
        if crd.spec()["preserveUnknownFields"] == false && !crd.is_v1beta1() {
            text = yaml::edit::remove(&text, &["spec", "preserveUnknownFields"]).unwrap_or(text);
        }
        // Without it, files that are joined are one document, and only the last is applied.
        format!("---\n{text}")
    }

    /// What the keeper compares with its own render of the CRD.
    pub fn digest(&self, crd: Crd<'_>) -> String {
        super::served::keeper_digest(crd, &self.client(crd))
    }

    /// The file's `clientConfig`, or null.
    pub fn client(&self, crd: Crd<'_>) -> Value {
        self.conversion_client(crd).unwrap_or_else(|| crd.at(&CLIENT).clone())
    }

    fn text(&self, crd: Crd<'_>) -> String {
        let client = self.conversion_client(crd);
        let metadata = self.metadata(crd);
        if let Some(text) = crd.text.as_deref().and_then(|text| splice(text, crd, &metadata, client.as_ref())) {
            return text;
        }
        let mut whole =
            json!({"apiVersion": crd.api_version(), "kind": crd.kind(), "metadata": metadata, "spec": crd.spec()});
        if let Some(client) = client {
            set_at(&mut whole, &CLIENT, client);
        }
        yaml::to_string(&whole)
    }

    fn metadata(&self, crd: Crd<'_>) -> Value {
        let mut labels =
            crd.labels().filtered(|key, value| !VERSION_LABELS.contains(&key) && !self.holds_version(value.text()));
        // Rendered by the keeper as a hook, a CRD would be deleted before each run of that hook.
        let is_dropped = |key: &str| key.starts_with("helm.sh/hook") || key.starts_with("crdpack.dev/");
        let mut annotations = crd.at(&["metadata", "annotations"]).filtered(|key, _| !is_dropped(key));
        annotations[RESOURCE_POLICY] = "keep".into();
        annotations[ARGO_SYNC_OPTIONS] = sync_options(crd).into();
        if let Some((name, namespace)) = self.owner {
            labels[MANAGED_BY] = "Helm".into();
            annotations[RELEASE_NAME] = name.into();
            annotations[RELEASE_NAMESPACE] = namespace.into();
            annotations[DIGEST] = self.digest(crd).into();
        }
        let mut metadata = json!({"name": crd.name(), "labels": labels, "annotations": annotations});
        for (key, value) in crd.at(&["metadata"]).entries() {
            if metadata.get(key).is_none() && !SERVER_FIELDS.contains(&key) {
                metadata[key] = value.clone();
            }
        }
        metadata.filtered(|_, value| !value.is_null() && *value != json!({}))
    }

    fn holds_version(&self, label: &str) -> bool {
        self.versions.iter().map(|version| version.trim_start_matches('v').replace('+', "_")).any(|version| {
            version.contains('.')
                && label.strip_suffix(&version).is_some_and(|rest| rest.is_empty() || rest.ends_with(['-', 'v']))
        })
    }

    /// The conversion webhook's `clientConfig`, if it has to change.
    fn conversion_client(&self, crd: Crd<'_>) -> Option<Value> {
        let original = crd.value.lookup(&CLIENT)?;
        let mut client = original.clone();
        if ca_bundle(crd).is_none() {
            remove_at(&mut client, &["caBundle"]);
        }
        if let Some(service) = self.conversion_service.filter(|_| crd.has_placeholder_conversion()) {
            crate::helm::chart::values::merge(&mut client["service"], service);
        }
        (client != *original).then_some(client)
    }
}

/// Upstream's text with our `metadata` and without `status`; none if it cannot be cut at its top-level keys.
fn splice(text: &str, crd: Crd<'_>, metadata: &Value, client: Option<&Value>) -> Option<String> {
    let text = text.replace("\r\n", "\n");
    let (mut out, mut keys) = (String::with_capacity(text.len() + 512), Vec::new());
    for line in text.split_inclusive('\n').take_while(|line| line.trim_end() != "...") {
        if !line.starts_with([' ', '#', '\n']) {
            let (key, _) = line.split_once(':')?;
            keys.push(key);
            if key == "metadata" {
                out += &yaml::to_string(&json!({"metadata": metadata}));
            }
        }
        match keys.last() {
            Some(&"metadata" | &"status") => {}
            None if line.trim().is_empty() || line.starts_with("# Source: ") => {}
            _ => out += line,
        }
    }
    if !keys.iter().copied().eq(crd.value.entries().map(|(key, _)| key)) {
        return None;
    }
    // Helm 3 and 4 end a template with different blank lines.
    out.truncate(out.trim_end().len());
    out.push('\n');
    if let Some(client) = client {
        out = yaml::edit::set(&out, &CLIENT, client).ok()?;
    }
    let mut read_back = yaml::parse(&out).ok()?;
    if client.is_some() {
        set_at(&mut read_back, &CLIENT, crd.at(&CLIENT).clone());
    }
    (read_back["spec"] == *crd.spec() && read_back["metadata"] == *metadata).then_some(out)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::k8s::Place;

    fn normalised(text: &str, normaliser: Normaliser<'_>) -> String {
        let objects = Object::parse_all(text, "crd.yaml", Place::Plain).unwrap();
        normaliser.text(Crd::new(&objects[0]).unwrap())
    }

    const HEAD: &str = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n";

    #[test]
    fn drops_only_noise_and_keeps_the_text() {
        let text = format!(
            "# Licence\n{HEAD}metadata:\n  name: a.b.io\n  creationTimestamp: null\n  labels: {{helm.sh/chart: c-1.2.0, build: v1.2.0, tier: x}}\n  \
             annotations: {{helm.sh/hook: pre-install, argocd.argoproj.io/sync-options: 'Replace=true, Prune=true'}}\n\
             spec:\n  # why\n  group: 'b.io'\n  x: {{}}\n  conversion:\n    strategy: Webhook\n    webhook:\n      clientConfig:\n        caBundle: Cg==\n        \
             service: {{name: kubernetes, namespace: default, path: /c}}\nstatus:\n  conditions: []\n"
        );
        let service = json!({"name": "hook", "namespace": "ns"});
        let got = normalised(
            &text,
            Normaliser { versions: &["1.2.0".into()], conversion_service: Some(&service), ..Normaliser::default() },
        );
        assert!(got.starts_with("# Licence\n") && got.contains("  # why\n  group: 'b.io'\n  x: {}\n"), "{got}");
        let got = yaml::parse(&got).unwrap();
        let annotations =
            json!({"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Replace=true,Prune=false"});
        assert_eq!(got["metadata"], json!({"name": "a.b.io", "labels": {"tier": "x"}, "annotations": annotations}));
        assert_eq!(got.at(&CLIENT), &json!({"service": {"name": "hook", "namespace": "ns", "path": "/c"}}));
        assert_eq!(got.get("status"), None);
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded(300))]

        #[test]
        fn the_spec_keeps_its_meaning(
            description in "[a-z:#'\"{} \\n-]{0,20}",
            tail in prop::sample::select(vec!["", "  z: |+\n    kept\n\n\n", "  z: |\n    cut", "  z: *m\n", "  y: =\n...\n", "status: {}\n"]),
            crlf: bool,
        ) {
            let spec = yaml::to_string(&json!({"spec": {"description": description}}));
            let text = format!("{HEAD}metadata:\n  name: &m a.b.io\n{spec}{tail}");
            let text = if crlf { text.replace('\n', "\r\n") } else { text };
            let once = normalised(&text, Normaliser::default());
            prop_assert_eq!(&yaml::parse(&once).unwrap()["spec"], &yaml::parse(&text).unwrap()["spec"]);
            prop_assert_eq!(normalised(&once, Normaliser::default()), once);
        }
    }
}
