//! What a workload's pods take from other objects.

use std::collections::HashSet;

use serde_json::Value;

use super::{Lookup, Object};

pub fn spec(workload: &Object) -> &Value {
    workload.pod_template().map_or(&Value::Null, |template| &template["spec"])
}

/// Where the pod's `metadata` and `spec` are.
pub fn template_path(workload: &Object) -> &'static [&'static str] {
    match workload.kind() {
        "Pod" => &[],
        "CronJob" => &["spec", "jobTemplate", "spec", "template"],
        _ => &["spec", "template"],
    }
}

pub fn service_account(workload: &Object) -> &str {
    let names = ["serviceAccountName", "serviceAccount"].map(|key| spec(workload)[key].text());
    names.into_iter().find(|name| !name.is_empty()).unwrap_or("default")
}

/// A volume counts only if some container mounts it.
pub fn mounted_volumes(workload: &Object) -> impl Iterator<Item = &Value> {
    let mounts = workload.containers().flat_map(|container| container["volumeMounts"].items());
    let mounted: HashSet<&str> = mounts.map(|mount| mount["name"].text()).collect();
    spec(workload)["volumes"].items().iter().filter(move |volume| mounted.contains(volume["name"].text()))
}

/// The volumes, projections and variables that take from objects of a kind: `secret` or `configMap`.
pub fn sources<'a>(workload: &'a Object, kind: &'static str) -> impl Iterator<Item = &'a Value> {
    let projected = mounted_volumes(workload).flat_map(|volume| volume["projected"]["sources"].items());
    let listed = |key: &'static str| workload.containers().flat_map(move |container| container[key].items());
    let (of_key, of_all) = (format!("{kind}KeyRef"), format!("{kind}Ref"));
    let variables = listed("env").map(move |variable| &variable["valueFrom"][&of_key]);
    let volumes = mounted_volumes(workload).chain(projected).map(move |source| &source[kind]);
    volumes.chain(variables).chain(listed("envFrom").map(move |source| &source[&of_all])).filter(|it| it.is_object())
}

/// The object that one of those sources names.
pub fn name_in(source: &Value) -> Option<&str> {
    source["secretName"].as_str().or(source["name"].as_str())
}

/// The kind and name of each object in their namespace without which the pods cannot start.
pub fn needs(workload: &Object) -> Vec<(&'static str, &str)> {
    let required = |field, kind| {
        let sources = sources(workload, field).filter(|source| source["optional"] != true);
        sources.filter_map(move |source| Some((kind, name_in(source)?)))
    };
    let claims =
        spec(workload)["volumes"].items().iter().filter_map(|it| it["persistentVolumeClaim"]["claimName"].as_str());
    let account = Some(("ServiceAccount", service_account(workload))).filter(|(_, name)| *name != "default");
    let needs = account.into_iter().chain(required("secret", "Secret")).chain(required("configMap", "ConfigMap"));
    let mut seen = HashSet::new();
    needs.chain(claims.map(|name| ("PersistentVolumeClaim", name))).filter(|need| seen.insert(*need)).collect()
}
