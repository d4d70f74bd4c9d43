//! The faults of a workload and its pods.

use std::collections::HashSet;

use serde_json::Value;

use super::{Faults, LABEL};
use crate::crd::schema::validate_pairs;
use crate::k8s::trail::Trail;
use crate::k8s::{Lookup, Object, names, pod, selector};
use crate::util::text::some_of;

impl Faults {
    pub(super) fn workload(&mut self, object: &Object) {
        let Some(template) = object.pod_template() else { return };
        if object.group() == "apps" {
            self.selector(&object.spec()["selector"], &template["metadata"]["labels"]);
        }
        self.below(object, template, pod::template_path(object), &Trail::Root);
    }

    /// Walks down `path` to the pod's template.
    fn below(&mut self, object: &Object, template: &Value, path: &[&str], at: &Trail<'_>) {
        if let Some((step, rest)) = path.split_first() {
            return self.below(object, template, rest, &at.key(step));
        }
        if object.kind() != "Pod" {
            self.metadata(&template["metadata"], &at.key("metadata"));
        }
        self.pod(object, &template["spec"], &at.key("spec"));
    }

    fn selector(&mut self, wanted: &Value, labels: &Value) {
        if selector::selects(wanted, labels) {
            return;
        }
        // A label with no value is stored as an empty one.
        let is_lacking = |(key, value): &(&str, &Value)| {
            labels.get(key).is_none_or(|it| it != *value && (it.text() != value.text() || !it.text().is_empty()))
        };
        let lacking: Vec<&str> = wanted["matchLabels"].entries().filter(is_lacking).map(|(key, _)| key).collect();
        let (spec, lead) = (Trail::Root.key("spec"), "does not match the labels of its own pods");
        if !lacking.is_empty() {
            self.refuse(&spec.key("selector"), format!("{lead}, in {}", some_of(lacking, 3)));
        } else if !wanted["matchExpressions"].items().is_empty() {
            self.refuse(&spec.key("selector"), lead);
        }
    }

    fn pod(&mut self, object: &Object, spec: &Value, at: &Trail<'_>) {
        self.refused.extend(validate_pairs(&spec["nodeSelector"], &at.key("nodeSelector")));
        self.merged_by(&spec["imagePullSecrets"], &["name"], &at.key("imagePullSecrets"));
        self.merged_by(&spec["hostAliases"], &["ip"], &at.key("hostAliases"));
        self.unique(
            &spec["topologySpreadConstraints"],
            &["topologyKey", "whenUnsatisfiable"],
            &at.key("topologySpreadConstraints"),
        );
        for list in ["volumes", "initContainers", "containers"] {
            self.unique(&spec[list], &["name"], &at.key(list));
            for (index, item) in spec[list].items().iter().enumerate() {
                self.shaped(&item["name"], names::is_dns_label, LABEL, &at.key(list).index(index).key("name"));
            }
        }
        let claims = object.spec()["volumeClaimTemplates"].items().iter().map(|claim| &claim["metadata"]);
        let volumes: HashSet<&str> = spec["volumes"].items().iter().chain(claims).map(|it| it["name"].text()).collect();
        for list in ["initContainers", "containers"] {
            for (index, container) in spec[list].items().iter().enumerate() {
                self.container(container, &volumes, &at.key(list).index(index));
            }
        }
    }

    fn container(&mut self, container: &Value, volumes: &HashSet<&str>, at: &Trail<'_>) {
        self.merged_by(&container["env"], &["name"], &at.key("env"));
        self.merged_by(&container["ports"], &["containerPort", "protocol"], &at.key("ports"));
        self.unique(&container["ports"], &["name"], &at.key("ports"));
        self.unique(&container["volumeMounts"], &["mountPath"], &at.key("volumeMounts"));
        let items = |list: &str| container[list].items().iter().enumerate();
        for (index, port) in items("ports") {
            self.shaped(&port["name"], names::is_dns_label, LABEL, &at.key("ports").index(index).key("name"));
        }
        for list in ["volumeMounts", "volumeDevices"] {
            for (index, mount) in items(list).filter(|(_, mount)| !volumes.contains(mount["name"].text())) {
                let message = format!("names the volume `{}`, which the pod does not have", mount["name"].text());
                self.refuse(&at.key(list).index(index), message);
            }
        }
    }
}
