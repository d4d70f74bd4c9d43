//! The Secrets that an object refers to. No schema marks a reference, so they are known by the usual field names.

use serde_json::Value;

use super::trail::{Trail, steps};
use super::{Lookup, Object, names};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    /// The object needs the Secret.
    Read,
    /// The object's controller makes the Secret.
    Written,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference<'a> {
    /// The Secret's name.
    pub name: &'a str,
    /// Where the reference states one; otherwise it is usually the object's own.
    pub namespace: Option<&'a str>,
    pub key: Option<&'a str>,
    /// The field of the object that holds the reference.
    pub path: Vec<String>,
    pub optional: bool,
    pub access: Usage,
}

/// One reference for each key that is named, or one for the whole Secret.
pub fn of(object: &Object) -> Vec<Reference<'_>> {
    let top = match (object.group(), object.kind()) {
        ("apiextensions.k8s.io", _) => return Vec::new(),
        ("", "ServiceAccount") => "imagePullSecrets",
        _ => "spec",
    };
    let mut references: Vec<Reference<'_>> = product(object).into_iter().collect();
    Trail::Root.key(top).walk(&object.value[top], &mut |trail, value| {
        let Some(name) = secret_name(trail, value).filter(|name| names::is_dns_subdomain(name)) else { return };
        let path = trail.path();
        if is_in_chart_values(object, &path) {
            return;
        }
        let whole = Reference {
            name,
            namespace: stated(&value["namespace"]),
            key: None,
            optional: value["optional"] == true,
            access: if is_written(object, &path) { Usage::Written } else { Usage::Read },
            path,
        };
        let mounted = value["items"].items().iter().map(|item| &item["key"]);
        let keys: Vec<&str> =
            [&value["key"], &value["valuesKey"]].into_iter().chain(mounted).filter_map(stated).collect();
        references.extend(keys.iter().map(|key| Reference { key: Some(key), ..whole.clone() }));
        references.extend(keys.is_empty().then_some(whole));
    });
    references
}

/// A chart's values mean nothing until it is rendered, and then for another namespace.
fn is_in_chart_values(object: &Object, path: &[String]) -> bool {
    match object.group() {
        "helm.toolkit.fluxcd.io" => path.get(1).is_some_and(|key| key == "values"),
        "argoproj.io" => path.iter().any(|key| key == "valuesObject"),
        _ => false,
    }
}

fn stated(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The Secret that `value` names, if the field that it is in is a reference.
fn secret_name<'v>(trail: &Trail<'_>, value: &'v Value) -> Option<&'v str> {
    let name = value.as_str().or(value["name"].as_str()).or(value["secretName"].as_str())?;
    let field = trail.field().to_lowercase();
    let field = field.strip_suffix('s').unwrap_or(&field);
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| field.ends_with(ending));
    let is_reference = if ["externalsecret", "pushsecret", "sealedsecret"].iter().any(|kind| field.starts_with(kind)) {
        false
    } else if value.is_string() {
        // A plain `clientSecret` may be the password itself, which must not be taken for a name and shown.
        ends_in(&["secretname", "secretref", "pullsecret"]) && trail.parent_field() != "secret"
    } else if let Some(kind) = value["kind"].as_str() {
        kind == "Secret" && ends_in(&["ref", "from"])
    } else if value["name"].is_string() || trail.field() == "secret" {
        let selects_a_key = value["key"].is_string()
            && (trail.parent_field().to_lowercase().ends_with("secretref")
                || ends_in(&["credential", "password", "username"]));
        // A list called `secrets` is as often of an outside store's.
        let is_named_so = trail.field() != "secrets"
            && ends_in(&["secret", "secretref", "secretkeyref", "secretkeyselector", "secrettoref"]);
        selects_a_key || is_named_so
    } else {
        false
    };
    is_reference.then_some(name)
}

fn is_written(object: &Object, path: &[String]) -> bool {
    let has_issuer = || {
        ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer"].iter().any(|key| object.annotation(key).is_some())
    };
    match (object.group(), &steps(path)[..]) {
        ("cert-manager.io", ["spec", "secretName"] | ["spec", "acme", "privateKeySecretRef"]) => true,
        ("secrets-store.csi.x-k8s.io", ["spec", "secretObjects", ..]) => true,
        (_, ["spec", "tls" | "listeners", ..]) => has_issuer(),
        (_, [.., field]) => ["write", "target", "output"].iter().any(|start| field.starts_with(start)),
        _ => false,
    }
}

/// The Secret that it is the object's purpose to make, where the field's name does not say so.
fn product(object: &Object) -> Option<Reference<'_>> {
    let own_name: &[&str] = &["metadata", "name"];
    let fields: &[&[&str]] = match (object.group(), object.kind()) {
        ("external-secrets.io", "ExternalSecret") => &[&["spec", "target", "name"], own_name],
        ("bitnami.com", "SealedSecret") => &[own_name],
        ("secrets.hashicorp.com", _) if object.spec()["destination"]["create"] == true => {
            &[&["spec", "destination", "name"]]
        }
        ("", "Service") => &[&["metadata", "annotations", "service.beta.openshift.io/serving-cert-secret-name"]],
        _ => &[],
    };
    fields.iter().find_map(|path| {
        Some(Reference {
            name: stated(object.at(path))?,
            namespace: None,
            key: None,
            path: path.iter().map(|step| (*step).to_owned()).collect(),
            optional: false,
            access: Usage::Written,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::Place;

    fn references(yaml: &str) -> Vec<String> {
        let objects = Object::parse_all(yaml, "test.yaml", Place::Plain).unwrap();
        let show = |r: Reference<'_>| {
            let (namespace, key) = (r.namespace.unwrap_or("-"), r.key.unwrap_or("-"));
            format!("{:?} {namespace}/{}/{key}{}", r.access, r.name, if r.optional { "?" } else { "" })
        };
        of(&objects[0]).into_iter().map(show).collect()
    }

    #[test]
    fn finds_each_way_that_a_pod_uses_a_secret() {
        let pod = "
spec:
  imagePullSecrets: [{name: pull}]
  containers:
  - env: [{name: A, valueFrom: {secretKeyRef: {name: env, key: a, optional: true}}}]
    envFrom: [{secretRef: {name: all}}, {configMapRef: {name: config}}]
  volumes:
  - {name: secret, secret: {secretName: tls, items: [{key: tls.crt}]}}
  - {name: both, projected: {sources: [{secret: {name: projected}}]}}";
        let expected = ["Read -/pull/-", "Read -/env/a?", "Read -/all/-", "Read -/tls/tls.crt", "Read -/projected/-"];
        assert_eq!(references(pod), expected);
    }

    #[test]
    fn tells_what_a_custom_resource_reads_from_what_it_writes() {
        let resource = "
spec:
  forProvider: {stringSecretRef: {name: in, namespace: a, key: k}, clientSecret: hunter2}
  secretStoreRef: {name: store}
  writeConnectionSecretToRef: {name: out, namespace: b}";
        assert_eq!(references(resource), ["Read a/in/k", "Written b/out/-"]);
        assert_eq!(references("{apiVersion: cert-manager.io/v1, spec: {secretName: tls}}"), ["Written -/tls/-"]);
        let external = "{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: own}}";
        assert_eq!(references(external), ["Written -/own/-"]);
    }
}
