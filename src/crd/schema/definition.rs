//! A CRD's names and versions.

use serde_json::Value;

use super::node::Node;
use super::{Violations, conversion, metadata, shape, structural};
use crate::crd::{self, Crd};
use crate::k8s::trail::Trail;
use crate::k8s::{Lookup, names};
use crate::util::value::is_set;

const APPROVAL: &str = "api-approved.kubernetes.io";
const MOST_SELECTABLE_FIELDS: usize = 8;
const LONGEST_DEPRECATION_WARNING: usize = 256;

pub fn check(crd: Crd<'_>, found: &mut Violations) {
    if crd.version() != "v1" {
        let removed = if crd.is_v1beta1() { ": Kubernetes 1.22 removed v1beta1" } else { "" };
        return found.invalid(&Trail::Root.key("apiVersion"), format!("must be {}/v1{removed}", crd::GROUP));
    }
    shape::check_crd(&crd.value, found);
    if found.refusals() > 0 {
        return;
    }
    let (spec, at) = (crd.spec(), &Trail::Root.key("spec"));
    metadata::check(&crd.value["metadata"], found);
    check_group(crd, &at.key("group"), found);
    check_names(&spec["names"], &at.key("names"), found);
    found.one_of(&at.key("scope"), spec["scope"].text(), &["Namespaced", "Cluster"]);
    if spec["preserveUnknownFields"] == true {
        let message = "must be false; set x-kubernetes-preserve-unknown-fields in the schema instead";
        found.invalid(&at.key("preserveUnknownFields"), message);
    }
    check_versions(crd.versions(), &at.key("versions"), found);
    conversion::check(&spec["conversion"], &at.key("conversion"), found);
}

fn check_group(crd: Crd<'_>, at: &Trail<'_>, found: &mut Violations) {
    let (group, metadata) = (crd.resource_group(), Trail::Root.key("metadata"));
    if !names::is_dns_subdomain(group) || !group.contains('.') {
        found.invalid(at, "must be a lower-case domain with at least one dot");
    }
    let name = format!("{}.{group}", crd.plural());
    if crd.name() != name {
        found.invalid(&metadata.key("name"), format!("must be `{name}`, the plural and the group"));
    }
    let is_protected = [".k8s.io", ".kubernetes.io"].iter().any(|domain| format!(".{group}").ends_with(domain));
    let is_approval =
        |text: &str| text.starts_with("unapproved") || url::Url::parse(text).is_ok_and(|url| url.has_host());
    if is_protected && !crd.annotation(APPROVAL).is_some_and(is_approval) {
        let message = format!("must be a URL or start with `unapproved`, since {group} is Kubernetes' own");
        found.invalid(&metadata.key("annotations").key(APPROVAL), message);
    }
}

pub fn check_identifier(name: &str, at: &Trail<'_>, found: &mut Violations) {
    if name.is_empty() {
        found.missing(at);
    } else if !names::is_identifier(name) {
        found.invalid(at, format!("must be a DNS label that starts with a letter, not `{name}`"));
    }
}

fn check_names(names: &Value, at: &Trail<'_>, found: &mut Violations) {
    check_identifier(names["plural"].text(), &at.key("plural"), found);
    check_identifier(&names["kind"].text().to_lowercase(), &at.key("kind"), found);
    if is_set(&names["singular"]) {
        check_identifier(names["singular"].text(), &at.key("singular"), found);
    }
    if is_set(&names["listKind"]) {
        check_identifier(&names["listKind"].text().to_lowercase(), &at.key("listKind"), found);
        if names["listKind"] == names["kind"] {
            found.invalid(&at.key("listKind"), "must differ from the kind");
        }
    }
    for list in ["shortNames", "categories"] {
        for (index, name) in names[list].texts().enumerate() {
            check_identifier(name, &at.key(list).index(index), found);
        }
    }
}

fn check_versions(versions: &[Value], at: &Trail<'_>, found: &mut Violations) {
    let stored = versions.iter().filter(|version| version["storage"] == true).count();
    if stored != 1 {
        found.invalid(at, format!("must have exactly one storage version, not {stored}"));
    }
    for (index, version) in versions.iter().enumerate() {
        let at = &at.index(index);
        check_identifier(version["name"].text(), &at.key("name"), found);
        if versions.iter().take(index).any(|earlier| earlier["name"] == version["name"]) {
            found.invalid(&at.key("name"), "repeats that of an earlier version");
        }
        check_deprecation(version, &at.key("deprecationWarning"), found);
        check_scale(&version["subresources"]["scale"], &at.key("subresources").key("scale"), found);
        for (index, column) in version["additionalPrinterColumns"].items().iter().enumerate() {
            check_column(column, &at.key("additionalPrinterColumns").index(index), found);
        }
        check_selectable_fields(version, &at.key("selectableFields"), found);
        structural::check(version, &at.key("schema").key("openAPIV3Schema"), found);
    }
}

fn check_deprecation(version: &Value, at: &Trail<'_>, found: &mut Violations) {
    let Some(warning) = version["deprecationWarning"].as_str() else { return };
    if version["deprecated"] != true {
        found.invalid(at, "needs `deprecated: true`");
    } else if warning.is_empty() || warning.len() > LONGEST_DEPRECATION_WARNING || warning.contains(char::is_control) {
        found.invalid(at, format!("must be one line of 1 to {LONGEST_DEPRECATION_WARNING} characters"));
    }
}

fn check_scale(scale: &Value, at: &Trail<'_>, found: &mut Violations) {
    let paths: [(&str, bool, &[&str]); 3] = [
        ("specReplicasPath", true, &[".spec."]),
        ("statusReplicasPath", true, &[".status."]),
        ("labelSelectorPath", false, &[".spec.", ".status."]),
    ];
    for (field, is_required, starts) in paths {
        let path = scale[field].text();
        if scale.is_object() && (is_required || !path.is_empty()) && !starts.iter().any(|start| path.starts_with(start))
        {
            found.invalid(&at.key(field), format!("must start with `{}`", starts.join("` or `")));
        }
    }
}

fn check_column(column: &Value, at: &Trail<'_>, found: &mut Violations) {
    if column["name"].text().is_empty() {
        found.missing(&at.key("name"));
    }
    found.one_of(&at.key("type"), column["type"].text(), &["integer", "number", "string", "boolean", "date"]);
    if is_set(&column["format"]) {
        let formats = ["int32", "int64", "float", "double", "byte", "date", "date-time", "password"];
        found.one_of(&at.key("format"), column["format"].text(), &formats);
    }
    if !column["jsonPath"].text().starts_with('.') {
        found.invalid(&at.key("jsonPath"), "must be a path that starts with a dot");
    }
}

fn check_selectable_fields(version: &Value, at: &Trail<'_>, found: &mut Violations) {
    let fields = version["selectableFields"].items();
    if fields.len() > MOST_SELECTABLE_FIELDS {
        found.invalid(at, format!("must have at most {MOST_SELECTABLE_FIELDS} items"));
    }
    for (index, field) in fields.iter().enumerate() {
        let (path, at) = (field["jsonPath"].text(), &at.index(index));
        let target = Node::follow(&version["schema"]["openAPIV3Schema"], path);
        let is_scalar = target.is_some_and(|target| matches!(target["type"].text(), "string" | "boolean" | "integer"));
        if !is_scalar || path.starts_with(".metadata.") || path.contains('[') {
            found.invalid(at, "must name a string, boolean or integer field of the schema, outside metadata");
        } else if fields.iter().take(index).any(|earlier| earlier == field) {
            found.invalid(at, "repeats an earlier field");
        }
    }
}
