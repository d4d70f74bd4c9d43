//! One report in each format. Text from a chart stays text in each.

use serde_json::{Value, json};

use super::fixture::{CLIENT, Release, SOUND, WEBHOOKS, with_cert_manager};
use crate::support::{Project, Run, tools};

fn broken(flags: &[&str]) -> Run {
    let project = Project::new().file("my release.yaml", SOUND.replace(".widgets.svc", ".default.svc"));
    project.run(&[&["verify", "--manifests=my release.yaml", with_cert_manager(&project)], flags].concat()).exits(1)
}

fn hostile(format: &str) -> Run {
    let name = "</a>&\"|[x](y)@all`\u{1b}[2J\u{9b}\nerror[forged]: x";
    let release = Release::sound().put(WEBHOOKS, "/metadata/name", json!(name));
    let run = release.put(WEBHOOKS, &format!("{CLIENT}/service/name"), json!(name)).verify(&["-v", "--format", format]);
    run.exits(1).never_says("\u{1b}").never_says("\u{9b}")
}

#[test]
fn text_reads_like_a_compilers() {
    let expected = "\
error[cert-san]: the API server will reject this webhook's certificate
  ValidatingWebhookConfiguration/widget-validation   my release.yaml:12
    calls   Service widgets/widget-webhook, port 443 -> Deployment/widget, port 9443
    serves  Secret widget-tls, issued by Certificate/widget
    needs   widget-webhook.widgets.svc
    has     widget-webhook.default.svc
    see     my release.yaml:42
  help: add that name to dnsNames, built from the Service's name and .Release.Namespace

1 error, 0 warnings, 0 notes
";
    assert_eq!(broken(&[]).stdout, expected);
    broken(&["--color=always"]).says("\u{1b}[31merror[cert-san]");
    hostile("text").never_says("\nerror[forged]");
}

#[test]
fn json_has_the_contracts_keys() {
    let run = broken(&["--format=json"]);
    assert_eq!(run.json()["version"], 1);
    let finding = &run.findings("cert-san")[0];
    assert!(["severity", "object", "message", "help", "profile"].iter().all(|key| finding.get(key).is_some()));
    assert_eq!(finding["locations"][0], json!({"file": "my release.yaml", "line": 12}));
    assert!(hostile("json").findings("webhook-service-missing")[0]["object"].as_str().unwrap().contains('\u{9b}'));
}

#[test]
fn sarif_has_rules_results_and_uris() {
    let log = broken(&["--format=sarif"]).json();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!(
        (&log["version"], &result["ruleId"], &result["level"]),
        (&json!("2.1.0"), &json!("cert-san"), &json!("error"))
    );
    assert!(run["tool"]["driver"]["rules"][0]["help"]["markdown"].as_str().unwrap().contains("**Fix.**"));
    let physical = json!({"artifactLocation": {"uri": "my%20release.yaml"}, "region": {"startLine": 12}});
    assert_eq!(result["locations"][0]["physicalLocation"], physical);
    assert_eq!(result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"], 42);
    assert!(
        hostile("sarif").json()["runs"][0]["results"][0]["message"]["text"].as_str().unwrap().contains(r"\[x\](y)")
    );
}

#[test]
fn junit_fails_the_cases_that_fail_the_run() {
    broken(&["--format=junit"])
        .says(r#"<testsuite name="crdpack" tests="1" failures="1""#)
        .says(r#"<failure type="error""#);
    let warned = Release::sound().set("Service", "/spec/clusterIP", "None");
    warned.verify(&["--format=junit"]).ok().says("<skipped").never_says("<failure");
    warned.verify(&["--format=junit", "--strict"]).exits(1).says(r#"<failure type="warning""#);
    Release::sound()
        .remove(WEBHOOKS)
        .remove("Certificate")
        .remove("Issuer")
        .remove("Deployment")
        .remove("Service")
        .with("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
        .verify(&["--format=junit"])
        .ok()
        .says(r#"name="no findings""#);
    hostile("junit").says("&lt;/a&gt;&amp;&quot;").never_says("</a>");
}

#[test]
fn markdown_escapes_what_it_does_not_fence() {
    broken(&["--format=markdown"]).says("**1 error, 0 warnings, 0 notes**").says("- at: `my release.yaml:12`");
    hostile("markdown")
        .says(r#"- calls: Service widgets/&lt;/a&gt;&amp;"\|\[x\](y)@&#8203;all\`"#)
        .says(": `` Validating");
}

/// The file of each result's first location.
fn sarif_files(run: &Run) -> Vec<String> {
    let results = run.json()["runs"][0]["results"].as_array().unwrap().clone();
    let file = |result: &Value| result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].clone();
    let mut files: Vec<String> = results.iter().map(|it| file(it).as_str().unwrap_or("none").to_owned()).collect();
    files.sort();
    files.dedup();
    files
}

#[test]
fn every_result_is_at_a_file_that_opens_from_where_the_command_ran() {
    need!(tools::program("helm"));
    let project = Project::new();
    let crd = |name: &str, field: &str| {
        let schema = json!({"type": "object", "properties": {field: {"type": "string"}}});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
        let names = json!({"kind": name.to_uppercase(), "plural": format!("{name}s")});
        let spec = json!({"group": "example.com", "scope": "Cluster", "names": names, "versions": [version]});
        let metadata = json!({"name": format!("{name}s.example.com")});
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})
    };
    for (chart, field) in [("old", "size"), ("new", "other")] {
        project.write(&format!("charts/{chart}/Chart.yaml"), "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
        project.write(&format!("charts/{chart}/values.yaml"), format!("{field}: 1\n"));
        project.write(&format!("charts/{chart}/crds/a.json"), crd("a", field).to_string());
    }
    project.write("charts/old/crds/b.json", crd("b", "size").to_string());
    let diff =
        |format| project.run(&["-C", "charts", "diff", "old", "new", "--set=size=2", "--format", format]).exits(1);
    // The value that is no longer read was given in no file.
    let files = ["charts/new/Chart.yaml", "charts/new/crds/a.json", "charts/old/crds/b.json"];
    let run = diff("sarif");
    assert_eq!(sarif_files(&run), files, "{run}");
    assert_eq!(run.json()["runs"][0]["invocations"][0]["executionSuccessful"], true);
    for issue in diff("codequality").json().as_array().unwrap() {
        assert!(files.contains(&issue["location"]["path"].as_str().unwrap()), "{issue}");
    }
}

#[test]
fn a_run_that_cannot_finish_leaves_one_report_that_says_so() {
    let project = Project::new().file("packages/bad/kptfile", "nope: [");
    let package = |format| project.run(&["-C", "packages/bad", "package", "--format", format]).exits(2);
    let run = package("sarif").says("error:");
    assert_eq!(sarif_files(&run), ["packages/bad/kptfile"]);
    assert_eq!(run.json()["runs"][0]["invocations"][0]["executionSuccessful"], false);
    assert_eq!(package("codequality").json()[0]["check_name"], "package-unverified");
    package("junit").says(r#"tests="1" failures="1""#);
    assert_eq!(package("json").stdout, "");
    // This one has printed its report by the time that it fails.
    assert_eq!(sarif_files(&project.run(&["verify", "--format=sarif"]).exits(2)), ["packages/bad/kptfile"]);
}
