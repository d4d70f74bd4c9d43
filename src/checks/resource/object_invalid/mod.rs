//! `object-invalid`: an object of Kubernetes' own kinds that does not fit its published schema, or breaks a common
//! rule that no schema states.
//!
//! This is no copy of the API server's validation: `rehearse` asks a real one. Lengths are `name-too-long`'s.

mod workload;

use std::collections::HashSet;

use rayon::prelude::*;
use serde_json::Value;

use crate::checks::Release;
use crate::checks::chain::secret::decode_base64;
use crate::crd::Crd;
use crate::crd::schema::{Cause, Violation, validate_builtin, validate_pairs};
use crate::k8s::served_apis::{NEWEST, minor_of};
use crate::k8s::trail::{Trail, steps};
use crate::k8s::{Lookup, Object, is_builtin, names};
use crate::report::{CheckId, Finding, Severity};

const SUBDOMAIN: &str = "must be lower-case letters and digits with `-` or `.` between them";
const LABEL: &str = "must be lower-case letters and digits with `-` between them";
/// The kinds whose names are known to be DNS subdomains. Others, such as roles, take almost any name.
const NAMED_AS_SUBDOMAINS: &str = "ConfigMap CronJob DaemonSet Deployment HorizontalPodAutoscaler Ingress IngressClass Job \
    Lease LimitRange MutatingWebhookConfiguration NetworkPolicy PersistentVolume PersistentVolumeClaim Pod PriorityClass \
    ReplicaSet ResourceQuota Secret ServiceAccount StorageClass ValidatingWebhookConfiguration";

/// No message holds a field's value, which may be secret.
#[derive(Default)]
struct Faults {
    refused: Vec<Violation>,
    /// Only server-side apply refuses these.
    unmergeable: Vec<Violation>,
    /// Fields that the schema does not have.
    unknown: Vec<Violation>,
}

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    // `crd-invalid` and `cr-invalid` have the metadata of these.
    let defined: HashSet<_> =
        Crd::among(release.all()).map(|crd| (crd.resource_group(), crd.resource_kind())).collect();
    let is_ours_to_judge =
        |it: &&Object| !it.kind().is_empty() && Crd::new(it).is_none() && !defined.contains(&(it.group(), it.kind()));
    release.objects.par_iter().filter(is_ours_to_judge).flat_map_iter(|object| findings(release, object)).collect()
}

fn findings(release: &Release<'_>, object: &Object) -> Vec<Finding> {
    let Faults { refused, unmergeable, unknown } = Faults::of(object);
    let finding = |severity, lead: &str, faults: &[Violation], help: &str| {
        let (first, others) = faults.split_first()?;
        let finding = Finding::new(severity, CheckId::ObjectInvalid, object.id(), format!("{lead}: {first}"));
        let finding = others.iter().take(7).fold(finding, |finding, other| finding.detail("also", other.to_string()));
        Some(finding.at(release.locate(object, &steps(&first.path))).edit(help))
    };
    // A test or a hook for deletion stops no install.
    let severity = if object.is_installed() { Severity::Error } else { Severity::Warning };
    let lead = if object.is("apps", "StatefulSet") {
        "the API server will refuse this object or its pods"
    } else {
        "the API server will refuse this object"
    };
    let refused = finding(severity, lead, &refused, "correct that field");
    let unmergeable = finding(
        Severity::Warning,
        "server-side apply, which Helm 4 uses, will refuse this object",
        &unmergeable,
        "list it once",
    );
    let unknown = if minor_of(release.kube_version).is_some_and(|minor| minor > NEWEST) {
        let lead = format!("this object has a field that Kubernetes 1.{NEWEST} lacks");
        let help = "if the field is newer than that, `crdpack rehearse` with your version's API server confirms it";
        finding(Severity::Note, &lead, &unknown, help).map(|finding| finding.help(help))
    } else {
        let lead = "Helm 4 will refuse this object, and Helm 3 will drop a field";
        finding(severity, lead, &unknown, "correct the field, which is misspelt or misplaced")
    };
    [refused, unknown, unmergeable].into_iter().flatten().collect()
}

impl Faults {
    fn of(object: &Object) -> Self {
        let mut faults = Self::default();
        let (metadata, spec) = (&Trail::Root.key("metadata"), &Trail::Root.key("spec"));
        faults.schema(object);
        faults.name(object, metadata);
        faults.metadata(&object.value["metadata"], metadata);
        match (object.group(), object.kind()) {
            ("", "ConfigMap" | "Secret") => faults.data(object),
            ("", "Service") => faults.service(object.spec(), spec),
            ("", "ServiceAccount") => {
                faults.merged_by(&object.value["secrets"], &["name"], &Trail::Root.key("secrets"))
            }
            ("admissionregistration.k8s.io", _) => {
                faults.unique(&object.value["webhooks"], &["name"], &Trail::Root.key("webhooks"))
            }
            ("" | "apps" | "batch", _) => faults.workload(object),
            _ => {}
        }
        faults
    }

    fn refuse(&mut self, at: &Trail<'_>, message: impl Into<String>) {
        self.refused.push(Violation { path: at.path(), cause: Cause::Invalid, message: message.into() });
    }

    fn schema(&mut self, object: &Object) {
        for mut fault in validate_builtin(object) {
            let value = object.at(&steps(&fault.path));
            if fault.message.starts_with("must be a string") && (value.is_number() || value.is_boolean()) {
                fault.message = "must be a string, so it needs quotes".to_owned();
            }
            match fault.cause {
                Cause::Pruned => self.unknown.push(fault),
                _ => self.refused.push(fault),
            }
        }
    }

    fn shaped(&mut self, value: &Value, is_valid: impl Fn(&str) -> bool, message: &str, at: &Trail<'_>) {
        if !value.text().is_empty() && !is_valid(value.text()) {
            self.refuse(at, message);
        }
    }

    fn name(&mut self, object: &Object, metadata: &Trail<'_>) {
        let (name, at) = (object.at(&["metadata", "name"]), &metadata.key("name"));
        let is_builtin = is_builtin(object.group()) && !object.api_version().is_empty();
        match object.kind() {
            _ if name.is_null() || name == "" => {
                if is_builtin && object.at(&["metadata", "generateName"]).is_null() {
                    self.refuse(at, "is required");
                }
            }
            "Service" if is_builtin => {
                let is_valid = |name: &str| names::is_dns_label(name) && name.starts_with(char::is_alphabetic);
                self.shaped(name, is_valid, &format!("{LABEL}, and start with a letter"), at);
            }
            "Namespace" | "StatefulSet" if is_builtin => self.shaped(name, names::is_dns_label, LABEL, at),
            kind if is_builtin && NAMED_AS_SUBDOMAINS.split_whitespace().any(|known| known == kind) => {
                self.shaped(name, names::is_dns_subdomain, SUBDOMAIN, at);
            }
            _ => self.shaped(name, |name| !name.contains(['/', '%']), "must not hold `/` or `%`", at),
        }
    }

    fn metadata(&mut self, metadata: &Value, at: &Trail<'_>) {
        for field in ["labels", "annotations"] {
            self.refused.extend(validate_pairs(&metadata[field], &at.key(field)));
        }
    }

    fn data(&mut self, object: &Object) {
        for field in ["data", "stringData", "binaryData"] {
            let at = &Trail::Root.key(field);
            for (key, value) in object.value[field].entries() {
                if !key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
                    self.refuse(&at.key(key), "is not a valid key: only letters, digits, `-`, `_` and `.` are");
                }
                let is_encoded = field == "binaryData" || (field == "data" && object.kind() == "Secret");
                self.shaped(value, |text| !is_encoded || decode_base64(text).is_some(), "must be base64", &at.key(key));
            }
        }
    }

    fn service(&mut self, spec: &Value, at: &Trail<'_>) {
        self.refused.extend(validate_pairs(&spec["selector"], &at.key("selector")));
        let (ports, at) = (&spec["ports"], &at.key("ports"));
        self.unique(ports, &["name"], at);
        self.unique(ports, &["port", "protocol"], at);
        for (index, port) in ports.items().iter().enumerate() {
            let at = &at.index(index);
            self.shaped(&port["name"], names::is_dns_label, LABEL, &at.key("name"));
            if ports.items().len() > 1 && (port["name"].is_null() || port["name"] == "") {
                self.refuse(&at.key("name"), "is required, since the Service has several ports");
            }
        }
    }

    fn unique(&mut self, list: &Value, keys: &[&str], at: &Trail<'_>) {
        self.refused.extend(repeats(list, keys, at));
    }

    fn merged_by(&mut self, list: &Value, keys: &[&str], at: &Trail<'_>) {
        self.unmergeable.extend(repeats(list, keys, at));
    }
}

/// The items that have the same `keys` as an earlier one. The first key names an item, and is no secret.
fn repeats(list: &Value, keys: &[&str], at: &Trail<'_>) -> Vec<Violation> {
    if list.items().len() < 2 {
        return Vec::new();
    }
    let mut seen = HashSet::new();
    let fault = |(index, item): (usize, &Value)| {
        let name = Some(&item[keys[0]]).filter(|name| !name.is_null() && *name != "")?;
        let part = |key: &&str| {
            if *key == "protocol" && item[key].text().is_empty() { "\"TCP\"".to_owned() } else { item[key].to_string() }
        };
        let is_new = seen.insert(keys.iter().map(part).collect::<Vec<_>>());
        let message = format!("repeats the {} {name}", keys[0]);
        (!is_new).then(|| Violation { path: at.index(index).path(), cause: Cause::Invalid, message })
    };
    list.items().iter().enumerate().filter_map(fault).collect()
}
