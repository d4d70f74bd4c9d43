//! Whom a change hits, how it is shown, and how it is accepted.

use serde_json::{Value, json};

use super::upgrades::{object, project};
use super::upstream::{Upstream, crd};
use crate::support::Project;

const CLUSTER: &str = "apiVersion: v1
kind: List
items:
- apiVersion: example.com/v1
  kind: Widget
  metadata: {name: tiny, namespace: a}
  spec:
    size: small
- apiVersion: example.com/v1
  kind: Widget
  metadata: {name: big, namespace: a}
  spec:
    size: large
    parts:
    - name: bolt
    - name: nut
      weight: 9
    labels: {a: hunter2}
";

fn with_spec(spec: &Value) -> String {
    let crd = crd("small");
    format!("{}            spec: {spec}\n", crd.split_once("            spec:\n").unwrap().0)
}

fn details(finding: &Value, label: &str) -> Vec<String> {
    let details = finding["details"].as_array().unwrap().iter().filter(|detail| detail["label"] == label);
    details.map(|detail| detail["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_change_names_the_objects_and_lines_that_it_hits() {
    let part = json!({"type": "object", "properties": {"name": {"type": "string"}, "weight": {"type": "integer"}}});
    let old = json!({"type": "object", "properties": {
        "size": {"type": "string"}, "unused": {"type": "string"}, "parts": {"type": "array", "items": part},
        "labels": {"type": "object", "additionalProperties": {"type": "string"}},
    }});
    let project = Project::new().file("old.yaml", with_spec(&old)).file("cluster.yaml", CLUSTER);
    let rule = |rule: &str| json!([{"rule": rule}]);
    for (at, key, value, hit) in [
        ("/properties/size", "enum", json!(["small"]), "spec.size (cluster.yaml:13)"),
        ("/properties/size", "enum", json!(["small", "large"]), ""),
        ("/properties/size", "pattern", json!("^s"), "spec.size (cluster.yaml:13)"),
        ("/properties", "unused", Value::Null, ""),
        ("/properties/parts/items/properties", "weight", Value::Null, "spec.parts[1].weight (cluster.yaml:17)"),
        ("/properties/parts/items", "required", json!(["weight"]), "spec.parts[0].weight (cluster.yaml:15)"),
        ("/properties/parts/items", "required", json!(["name"]), ""),
        ("/properties/parts/items/properties/weight", "maximum", json!(8), "spec.parts[1].weight (cluster.yaml:17)"),
        (
            "/properties/parts/items/properties/weight",
            "type",
            json!("string"),
            "spec.parts[1].weight (cluster.yaml:17)",
        ),
        ("/properties/labels/additionalProperties", "maxLength", json!(3), "spec.labels.a (cluster.yaml:18)"),
        ("/properties/labels", "additionalProperties", Value::Null, "spec.labels.a (cluster.yaml:18)"),
        ("", "x-kubernetes-validations", rule("!has(self.parts)"), "spec (cluster.yaml:12)"),
        ("", "x-kubernetes-validations", rule("has(self.size)"), ""),
    ] {
        let mut new = old.clone();
        let schema = new.pointer_mut(at).unwrap().as_object_mut().unwrap();
        schema.insert(key.to_owned(), value);
        schema.retain(|_, value| !value.is_null());
        project.write("new.yaml", with_spec(&new));
        let run = project.run(&["diff", "old.yaml", "new.yaml", "--existing=cluster.yaml", "--format=json"]);
        let findings = run.json()["findings"].clone();
        let [finding] = &findings.as_array().unwrap()[..] else { panic!("{run}") };
        if hit.is_empty() {
            assert_eq!(details(finding, "spares"), ["no object is hit, of 2 Widget objects given"], "{run}");
        } else {
            assert_eq!(details(finding, "hits"), [format!("Widget/big in a: {hit}")], "{run}");
            run.exits(1).never_says("hunter2");
        }
    }
    project.run(&["diff", "old.yaml", "new.yaml"]).never_says("is hit");
}

#[test]
fn the_same_change_in_several_crds_is_one_finding_under_a_short_verdict() {
    let three = |sizes| ["idget", "adget", "ocket"].map(|kind| crd(sizes).replace("idget", kind)).join("---\n");
    let project = Project::new()
        .file("old.yaml", three("small, large"))
        .file("new.yaml", three("small"))
        .file("cluster.yaml", CLUSTER);
    let diff =
        |format| project.run(&["diff", "old.yaml", "new.yaml", "--existing=cluster.yaml", "--format", format]).exits(1);
    let run =
        diff("text").says("1 breaking change,").says("widgets.example.com, wockets.example.com").says("Widget/big");
    assert_eq!(run.stdout.matches("error[field-enum]").count(), 1, "{run}");
    assert_eq!(diff("json").findings("field-enum").len(), 3);

    let markdown = diff("markdown").stdout;
    let (verdict, rest) = markdown.split_once("<details>").unwrap();
    assert!(verdict.starts_with("**Not safe to upgrade as it is: 1 breaking change,"), "{verdict}");
    assert!(verdict.contains("and 2 more: the enum no longer allows `large`: spec.size (hits `"), "{verdict}");
    assert!(verdict.lines().count() <= 5 && rest.contains("cluster.yaml:13") && rest.ends_with("</details>\n"));
}

#[test]
fn allow_accepts_one_reviewed_change_of_a_bump() {
    let project = need!(project());
    let upstream = Upstream::packaged(&project, "wrap");
    let colour =
        |colours: &str| format!("                colour: {{type: string, enum: [{colours}]}}\n                size:");
    for (version, sizes, colours) in
        [("1.1.0", "small, large", "red, large"), ("2.0.0", "small", "red"), ("2.1.0", "small", "red")]
    {
        upstream.release(version, sizes, &[("templates/crd.yaml", "                size:", &colour(colours))]);
    }
    project.run(&["bump", "1.1.0"]).ok();
    project.write("cluster.yaml", object("example.com/v1/Widget", "mine", "", "spec: {size: small}"));
    let kptfile = project.read("kptfile") + "profiles: {live: {existing: [cluster.yaml]}}\nallow:\n";
    project.write("kptfile", kptfile.replace("allow:\n", ""));

    let run = project.run(&["bump", "2.0.0"]).exits(1).says("no object is hit, of 1 Widget object given");
    let entries = run.stdout.lines().filter(|line| line.contains("- {check:"));
    let entries: Vec<String> = entries.map(|line| line.replace("reason: \"\"", "reason: reviewed") + "\n").collect();
    assert_eq!(entries.len(), 2, "{run}");
    project.write("kptfile", kptfile.clone() + &entries[0]);
    project.run(&["bump", "2.0.0"]).exits(1).says("nothing was written").never_says("allow-unused");
    project.write("kptfile", kptfile + &entries.concat());
    project.run(&["bump", "2.0.0", "--strict"]).ok().says("Allowed 1 finding").says("0 breaking changes");
    project.run(&["package", "--strict"]).ok();
    project.run(&["bump", "2.1.0"]).ok().says("allow-unused");
}

#[test]
fn a_bump_reports_the_findings_that_it_brought_and_counts_the_rest() {
    let project = need!(project());
    let upstream = Upstream::packaged(&project, "wrap");
    let budget = |name| object("policy/v1beta1/PodDisruptionBudget", name, "", "");
    project.write("chart/templates/ours.yaml", budget("ours"));
    project.run(&["verify"]).exits(1).says("PodDisruptionBudget/ours");
    upstream.release("1.1.0", "small, large", &[]);
    project
        .run(&["bump", "1.1.0"])
        .ok()
        .says("0 new errors")
        .says("from before")
        .never_says("PodDisruptionBudget/ours");

    let twice = ("templates/deployment.yaml", "  selector:", "  replicas: 2\n  selector:");
    upstream.release("1.2.0", "small, large", &[twice]);
    project.run(&["bump", "1.2.0", "--strict"]).exits(1).says("duplicate-key").never_says("PodDisruptionBudget/ours");
    let theirs = budget("theirs") + "apiVersion: apps/v1";
    upstream.release("1.3.0", "small, large", &[twice, ("templates/deployment.yaml", "apiVersion: apps/v1", &theirs)]);
    let run = project.run(&["bump", "1.3.0", "--allow-breaking", "--format=json"]).never_says("duplicate-key");
    let [removed] = &run.findings("api-removed")[..] else { panic!("{run}") };
    assert_eq!(removed["object"], "PodDisruptionBudget/theirs");
}
