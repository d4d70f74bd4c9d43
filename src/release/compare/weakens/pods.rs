//! What a workload's pods may do to their node.

use std::collections::BTreeSet;

use serde_json::Value;

use super::ChangedObject;
use crate::k8s::{Lookup, Object, pod};

pub fn check(subject: &ChangedObject<'_>) -> Vec<String> {
    let mut ways = subject.gains(privileges);
    if let Some((old, new)) = subject.old.zip(subject.new) {
        ways.extend(restrictions(old).difference(&restrictions(new)).map(|lost| format!("no longer {lost}")));
    }
    ways
}

fn privileges(workload: &Object) -> BTreeSet<String> {
    let spec = pod::spec(workload);
    let mut found = BTreeSet::new();
    for key in ["hostNetwork", "hostPID", "hostIPC"] {
        if spec[key] == true {
            found.insert(format!("`{key}`"));
        }
    }
    let host_paths = spec["volumes"].items().iter().filter_map(|volume| volume["hostPath"]["path"].as_str());
    found.extend(host_paths.map(|path| format!("the host path `{path}`")));
    for container in workload.containers() {
        let context = &container["securityContext"];
        for key in ["privileged", "allowPrivilegeEscalation"] {
            if context[key] == true {
                found.insert(format!("`{key}`"));
            }
        }
        if setting(spec, container, "runAsUser") == 0 {
            found.insert("the user root".to_owned());
        }
        if setting(spec, container, "seccompProfile")["type"] == "Unconfined" {
            found.insert("no seccomp profile".to_owned());
        }
        found.extend(context["capabilities"]["add"].texts().map(|name| format!("the capability `{name}`")));
        let host_ports = container["ports"].items().iter().filter_map(|port| port["hostPort"].as_u64());
        found.extend(host_ports.filter(|port| *port != 0).map(|port| format!("the host port {port}")));
    }
    found
}

/// Those that every container has.
fn restrictions(workload: &Object) -> BTreeSet<&'static str> {
    let spec = pod::spec(workload);
    let of_container = |container: &Value| {
        let context = &container["securityContext"];
        let drops_all = context["capabilities"]["drop"].texts().any(|name| name.eq_ignore_ascii_case("all"));
        let all = [
            ("`runAsNonRoot`", setting(spec, container, "runAsNonRoot") == true),
            ("`readOnlyRootFilesystem`", context["readOnlyRootFilesystem"] == true),
            ("`allowPrivilegeEscalation: false`", context["allowPrivilegeEscalation"] == false),
            ("without all capabilities", drops_all),
        ];
        all.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name).collect::<BTreeSet<_>>()
    };
    workload.containers().map(of_container).reduce(|common, next| &common & &next).unwrap_or_default()
}

/// A container's own, or else its pod's.
fn setting<'a>(spec: &'a Value, container: &'a Value, key: &str) -> &'a Value {
    match &container["securityContext"][key] {
        Value::Null => &spec["securityContext"][key],
        own => own,
    }
}
