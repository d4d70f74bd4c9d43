//! The same CRDs and custom resources go to `verify` and to a real API server, and the verdicts must agree.

use serde_json::{Value, json};

use super::{CRD, chart, verify, widget};
use crate::support::control_plane::ControlPlane;
use crate::support::{tools, yaml_documents};

const VERDICTS: [&str; 3] = ["accepted", "pruned", "refused"];

struct Case {
    /// A word that is in this object's name and in no other's.
    tag: String,
    description: String,
    object: Value,
    verdict: &'static str,
}

fn merge(base: &mut Value, patch: &Value) {
    match patch.as_object().filter(|_| base.is_object()) {
        Some(patch) => patch.iter().for_each(|(key, value)| merge(&mut base[key], value)),
        None => *base = patch.clone(),
    }
}

fn crd(group: &str, field: Value) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": field}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

fn crd_cases() -> Vec<Case> {
    let table = yaml_documents(include_str!("cases/crds.yaml")).remove(0);
    let mut cases = Vec::new();
    for verdict in VERDICTS {
        for change in table[verdict].as_array().unwrap() {
            let mut object = crd("CASE.example.com", change.get("field").cloned().unwrap_or(json!({"type": "string"})));
            let root = "/spec/versions/0/schema/openAPIV3Schema";
            for (level, pointer) in [("crd", ""), ("spec", "/spec"), ("version", "/spec/versions/0"), ("root", root)] {
                if let Some(patch) = change.get(level) {
                    merge(object.pointer_mut(pointer).unwrap(), patch);
                }
            }
            let tag = format!("case{:03}", cases.len());
            let object = serde_json::from_str(&object.to_string().replace("CASE", &tag)).unwrap();
            cases.push(Case { tag, description: change.to_string(), object, verdict });
        }
    }
    cases
}

/// One CRD with a field for each row of the table, and the resources to try against it.
fn resource_cases() -> (Value, Vec<Case>) {
    let table = yaml_documents(include_str!("cases/resources.yaml")).remove(0);
    let mut patches = vec![
        ("accepted", json!({"status": {"ready": "dropped unread"}})),
        ("pruned", json!({"sepc": {}})),
        ("pruned", json!({"metadata": {"label": {"a": "b"}}})),
        ("refused", json!({"metadata": {"labels": {"a": "b c"}}})),
        ("refused", json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "a"}]}})),
        ("refused", json!({"apiVersion": "example.com/v0"})),
        ("refused", json!({"apiVersion": "example.com/v2"})),
    ];
    let mut fields = json!({});
    for (index, row) in table.as_array().unwrap().iter().enumerate() {
        let field = format!("field{index}");
        fields[&field] = row["schema"].clone();
        for verdict in VERDICTS {
            let values = row[verdict].as_array().into_iter().flatten();
            patches.extend(values.map(|value| (verdict, json!({"spec": {&field: value}}))));
        }
    }
    let mut crd = crd("example.com", json!({"type": "object", "properties": fields}));
    let status = json!({"properties": {"status": {"type": "object", "properties": {"ready": {"type": "boolean"}}}}});
    let served = json!({"subresources": {"status": {}}, "schema": {"openAPIV3Schema": status}});
    merge(&mut crd["spec"]["versions"][0], &served);
    let unserved = json!({"name": "v0", "served": false, "schema": {"openAPIV3Schema": {"type": "object"}}});
    crd["spec"]["versions"].as_array_mut().unwrap().push(unserved);

    let case = |(index, (verdict, patch)): (usize, (&'static str, Value))| {
        let tag = format!("case{index:03}");
        let mut object = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": tag}});
        merge(&mut object, &patch);
        Case { tag, description: patch.to_string(), object, verdict }
    };
    (crd, patches.into_iter().enumerate().map(case).collect())
}

fn stream(cases: &[Case]) -> String {
    cases.iter().map(|case| format!("---\n# {}\n{}\n", case.tag, case.object)).collect()
}

#[track_caller]
fn assert_verdicts(cases: &[Case], judge: impl Fn(&str) -> (&'static str, String)) {
    let wrong = cases.iter().filter_map(|case| {
        let (verdict, said) = judge(&case.tag);
        (verdict != case.verdict)
            .then(|| format!("{verdict}, not {}: {}\n  {said:.400}\n", case.verdict, case.description))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[track_caller]
fn assert_verify_agrees(cases: &[Case], check: &str, others: &str) {
    let findings = verify(&[others, &stream(cases)], &[]).findings(check);
    assert_verdicts(cases, |tag| {
        let worst = findings.iter().find(|finding| finding["object"].as_str().unwrap().contains(tag));
        let verdict = match worst.map(|finding| finding["severity"].as_str().unwrap()) {
            Some("error") => "refused",
            Some("warning") => "pruned",
            Some(_) => "unevaluated",
            None => "accepted",
        };
        (verdict, worst.map(|finding| finding["message"].to_string()).unwrap_or_default())
    });
}

/// What is pruned is accepted, unless the request is strict.
#[track_caller]
fn assert_server_agrees(plane: &ControlPlane, cases: &[Case]) {
    let create = |validate| plane.kubectl_with(&["create", "--dry-run=server", "-o=name", validate], &stream(cases));
    let (lenient, strict) = (create("--validate=false"), create("--validate=strict"));
    assert_verdicts(cases, |tag| {
        let verdict = match (lenient.stdout.contains(tag), strict.stdout.contains(tag)) {
            (false, _) => "refused",
            (true, false) => "pruned",
            (true, true) => "accepted",
        };
        (verdict, strict.stderr.lines().find(|line| line.contains(tag)).unwrap_or_default().to_owned())
    });
}

#[test]
fn verify_gives_the_listed_verdict_on_each_crd() {
    assert_verify_agrees(&crd_cases(), "crd-invalid", "");
}

#[test]
fn verify_gives_the_listed_verdict_on_each_resource() {
    let (crd, cases) = resource_cases();
    assert_verify_agrees(&cases, "cr-invalid", &crd.to_string());
}

#[test]
fn the_api_server_gives_the_listed_verdicts() {
    let plane = need!(ControlPlane::start());
    let ((crd, resources), crds) = (resource_cases(), crd_cases());
    assert!(crds.len() > 100 && resources.len() > 100);
    plane.kubectl_with(&["create"], &crd.to_string()).ok();
    plane.kubectl(&["wait", "--for=condition=Established", "--timeout=120s", "crd/widgets.example.com"]).ok();
    assert_server_agrees(&plane, &crds);
    assert_server_agrees(&plane, &resources);
}

/// The reason that such a field is a warning, and what its help says.
#[test]
fn helm_3_drops_an_unknown_field_and_helm_4_refuses_it() {
    let ([helm3, helm4], plane) = (need!(tools::helms()), need!(ControlPlane::start()));
    let project = chart().env("KUBECONFIG", plane.kubeconfig("admin"));
    project.write("chart/crds/widgets.yaml", CRD.replace("{type: integer}", "{type: integer, maximun: 3}"));
    project.exec(&helm4, &["install", "a", "chart"]).exits(1).says("maximun");
    project.exec(&helm3, &["install", "b", "chart"]).ok();

    project.write("chart/templates/widget.yaml", widget("{size: 1, colour: red}"));
    project.exec(&helm4, &["install", "c", "chart", "--skip-crds"]).exits(1).says("colour");
    project.exec(&helm3, &["install", "d", "chart"]).ok();
    assert_eq!(plane.get(&["widget/one"])["spec"], json!({"size": 1}));
}
