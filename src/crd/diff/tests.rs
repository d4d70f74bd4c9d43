use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{abridge, compare, summarise};
use crate::crd::Crd;
use crate::helm::chart::values::merge;
use crate::k8s::{Object, Origin, Place};
use crate::report::Finding;
use crate::yaml;

/// A CRD with one version, and `over` merged into it.
fn crd(place: Place, over: &Value) -> Object {
    let mut value = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true}],
        },
    });
    merge(&mut value, over);
    Object::new(value, Origin { file: "crd.yaml".into(), line: None, place })
}

fn flow(entries: &str) -> Value {
    yaml::parse(&format!("{{{entries}}}")).unwrap()
}

fn with_spec(entries: &str) -> Object {
    crd(Place::Plain, &json!({"spec": flow(entries)}))
}

fn with_version(entries: &str) -> Object {
    with_spec(&format!("versions: [{{name: v1, served: true, storage: true, {entries}}}]"))
}

fn with_field(keywords: &str) -> Object {
    with_version(&format!("schema: {{openAPIV3Schema: {{type: object, properties: {{spec: {{{keywords}}}}}}}}}"))
}

fn findings(old: &Object, new: &Object, history: &[&str]) -> Vec<Finding> {
    let history = BTreeMap::from([(old.name().to_owned(), history.iter().map(|it| it.to_string()).collect())]);
    compare(&[Crd::new(old).unwrap()], &[Crd::new(new).unwrap()], &history)
}

fn verdicts(findings: &[Finding]) -> String {
    findings.iter().map(|it| format!("{} {}", it.severity.name(), it.check)).collect::<Vec<_>>().join(", ")
}

/// Each line is `old | new | the verdict | the verdict on going back`.
#[track_caller]
fn assert_table(build: fn(&str) -> Object, table: &str) {
    for line in table.trim().lines() {
        let [old, new, forth, back] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (old, new) = (build(old), build(new));
        assert_eq!(verdicts(&findings(&old, &new, &[])), forth, "{line}");
        assert_eq!(verdicts(&findings(&new, &old, &[])), back, "back: {line}");
    }
}

#[test]
fn classifies_each_keyword_both_ways() {
    assert_table(
        with_field,
        "
        description: a, title: a, example: 1 | description: b, externalDocs: {url: x} | |
        properties: {description: {}} | | error field-removed | note field-added
        type: string | type: integer | error field-type | error field-type
        type: integer | type: number | warning field-type | error field-type
        type: string | x-kubernetes-int-or-string: true | warning field-type | error field-type
        | required: [a] | error field-required | note field-required
        required: [a, b] | required: [b, a] | |
        properties: {a: {default: 1}} | properties: {a: {default: 1}}, required: [a] | note field-required | note field-required
        | enum: [a] | error field-enum | note field-enum
        enum: [a, b] | enum: [b] | error field-enum | note field-enum
        enum: [1, 2] | enum: [2.0, 1] | |
        default: 1 | default: 2 | warning field-default | warning field-default
        maximum: 5 | maximum: 4 | error field-bounds | note field-bounds
        | minimum: 0 | error field-bounds | note field-bounds
        minimum: 1 | minimum: 1, exclusiveMinimum: true | error field-bounds | note field-bounds
        maximum: 9007199254740993 | maximum: 9007199254740992 | error field-bounds | note field-bounds
        | minLength: 0, nullable: false, exclusiveMaximum: true | |
        | maxItems: 9 | error field-bounds | note field-bounds
        | maxProperties: 1 | error field-bounds | note field-bounds
        properties: {a: {}, b: {}} | properties: {a: {}, b: {}}, minProperties: 1, maxProperties: 1 | warning field-logic | note field-bounds, note field-bounds
        multipleOf: 2 | multipleOf: 4 | error field-bounds | note field-bounds
        | pattern: a | error field-pattern | note field-pattern
        pattern: a | pattern: b | warning field-pattern | warning field-pattern
        | format: date-time | error field-format | note field-format
        format: int64 | format: int32 | error field-format | note field-format
        | format: colour | warning field-format | note field-format
        nullable: true | | error field-nullable | note field-nullable
        | x-kubernetes-validations: [{rule: self > 1}] | warning field-rule | note field-rule
        x-kubernetes-validations: [{rule: self > 1}] | x-kubernetes-validations: [{rule: self>1, message: m}] | |
        x-kubernetes-validations: [{rule: self=='a b'}] | x-kubernetes-validations: [{rule: self=='ab'}] | warning field-rule | warning field-rule
        | x-kubernetes-list-type: atomic, x-kubernetes-map-type: granular | |
        | x-kubernetes-list-type: set | error field-merge | warning field-merge
        x-kubernetes-list-map-keys: [a, b] | x-kubernetes-list-map-keys: [a] | error field-merge | warning field-merge
        | x-kubernetes-map-type: atomic | warning field-merge | warning field-merge
        x-kubernetes-preserve-unknown-fields: true | | error field-pruning | note field-pruning
        x-kubernetes-preserve-unknown-fields: true | x-kubernetes-preserve-unknown-fields: true, properties: {a: {}} | warning field-added | warning field-removed
        additionalProperties: {type: string} | | error field-pruning | note field-pruning
        additionalProperties: {} | additionalProperties: {maxLength: 1} | error field-bounds | note field-bounds
        items: {} | items: {minLength: 1} | error field-bounds | note field-bounds
        | x-kubernetes-embedded-resource: true | error field-pruning | error field-pruning
        anyOf: [{required: [a]}, {required: [b]}] | anyOf: [{required: [a]}] | warning field-logic | note field-logic
        oneOf: [{required: [a]}] | oneOf: [{required: [a], description: d}] | |
        | x-vendor-limit: 1 | warning keyword-unknown | warning keyword-unknown
        ",
    );
}

#[test]
fn classifies_what_a_version_offers() {
    assert_table(
        with_version,
        "
        | subresources: {status: {}} | warning status-subresource | error status-subresource
        | subresources: {} | |
        | subresources: {scale: {specReplicasPath: .spec.n}} | note scale-subresource | error scale-subresource
        | deprecated: true, deprecationWarning: old | warning version-deprecated | note version-deprecated
        | selectableFields: [{jsonPath: .spec.a}] | note selector-changed | error selector-changed
        | additionalPrinterColumns: [{name: A}] | note columns-changed | note columns-changed
        additionalPrinterColumns: [{name: A, description: a}] | additionalPrinterColumns: [{name: A}] | |
        | novelty: 1 | warning keyword-unknown | warning keyword-unknown
        ",
    );
}

#[test]
fn a_bound_that_became_a_string_is_shown_with_its_quotes() {
    let found = findings(&with_field("maximum: 5"), &with_field("maximum: '5'"), &[]);
    assert!(found[0].message.contains(r#"goes from `5` to `"5"`"#), "{}", found[0].message);
}

#[test]
fn classifies_scope_names_conversion_and_versions() {
    assert_table(
        with_spec,
        "
        | scope: Cluster | error scope-changed | error scope-changed
        | scope: namespaced | error scope-changed | error scope-changed
        | names: {kind: Gadget} | error names-changed | error names-changed
        | names: {singular: widget, listKind: WidgetList}, conversion: {strategy: None}, preserveUnknownFields: false | |
        | names: {shortNames: [w]} | note names-changed | warning names-changed
        | conversion: {strategy: Webhook} | warning conversion-changed | warning conversion-changed
        conversion: {strategy: Webhook, webhook: {clientConfig: {url: a, caBundle: a}}} | conversion: {strategy: Webhook, webhook: {clientConfig: {url: a}}} | |
        conversion: {strategy: Webhook, webhook: {clientConfig: {url: a}}} | conversion: {strategy: Webhook, webhook: {clientConfig: {url: b}}} | warning conversion-changed | warning conversion-changed
        preserveUnknownFields: true | | error field-pruning | note field-pruning
        | versions: [{name: v1, served: false, storage: true}] | error version-unserved | note version-added
        | versions: [{name: v1, served: true, storage: true}, {name: v2, served: true}] | note version-added | error version-removed
        | versions: [{name: v1, served: true}, {name: v2, served: true, storage: true}] | warning storage-version, note version-added | error version-removed, warning storage-version
        ",
    );
}

#[test]
fn an_unserved_version_matters_only_if_objects_were_stored_in_it() {
    let with_old_version = |schema: &str| {
        with_spec(&format!("versions: [{{name: v1, served: true, storage: true}}, {{name: v0, schema: {{{schema}}}}}]"))
    };
    let (old, emptied) = (with_old_version("openAPIV3Schema: {properties: {a: {}}}"), with_old_version(""));
    assert_eq!(verdicts(&findings(&old, &with_spec(""), &["v1"])), "warning version-removed");
    assert_eq!(verdicts(&findings(&old, &with_spec(""), &["v0", "v1"])), "error version-removed");
    assert_eq!(verdicts(&findings(&old, &emptied, &[])), "");
    assert_eq!(verdicts(&findings(&old, &emptied, &["v0"])), "error field-removed");
}

#[test]
fn reads_a_v1beta1_crd() {
    let schema = "openAPIV3Schema: {type: object, properties: {spec: {type: string}}}";
    let spec = flow(&format!("version: v1, versions: [], validation: {{{schema}}}, subresources: {{status: {{}}}}"));
    let old = crd(Place::Plain, &json!({"apiVersion": "apiextensions.k8s.io/v1beta1", "spec": spec}));
    let new = with_version(&format!("schema: {{{schema}}}, subresources: {{status: {{}}}}"));
    assert_eq!(verdicts(&findings(&old, &new, &[])), "error field-pruning");
}

#[test]
fn one_change_at_many_paths_is_one_finding() {
    let fields = |keywords: &str| {
        let fields: Vec<String> = (10..30).map(|number| format!("f{number}: {{{keywords}}}")).collect();
        with_field(&format!("properties: {{{}}}", fields.join(", ")))
    };
    let [mut finding] = findings(&fields(""), &fields("maxLength: 3"), &[]).try_into().unwrap();
    assert_eq!(finding.message, "`maxLength` is set to `3`: spec.f10, spec.f11 and 18 more");
    assert_eq!(finding.details.len(), 21);
    abridge(&mut finding);
    let [.., last_field, more, downgrade] = &finding.details[..] else { panic!("{finding:?}") };
    assert_eq!((&*last_field.text, &*more.text), ("spec.f15 (v1)", "14 more, which -v lists"));
    assert_eq!(downgrade.label, "downgrade");
}

#[test]
fn summarises_drift() {
    let summary = |have: &Object, want: &Object| summarise(Crd::new(have).unwrap(), Crd::new(want).unwrap());
    assert_eq!(summary(&with_field("type: string"), &with_field("type: string, nullable: false")), None);
    assert!(summary(&with_field("description: a"), &with_field("description: b")).unwrap().only_prose);
    let stale = summary(&with_field("properties: {a: {}, x: {}}"), &with_field("properties: {a: {minimum: 1}, b: {}}"));
    let lines = ["lacks 1 field: spec.b", "has 1 field too many: spec.x", "validates 1 field differently: spec.a"];
    assert_eq!(stale.map(|it| (it.only_prose, it.lines)), Some((false, lines.map(String::from).into())));
    let unserved = summary(&with_spec(""), &with_spec("versions: [{name: v1, storage: true}]")).unwrap();
    assert_eq!(unserved.lines, ["serves v1, and should serve no version"]);
}
