//! Profiles, `allow`, locations, rendered YAML and `explain`.

use std::process::Stdio;

use serde_json::json;

use super::fixture::{SOUND, WIDGET_CRD, chart, verdict};
use crate::support::{Project, Run, tools};

const PROFILES: &str = "
profiles:
  broken: {values: {domain: default}}
  also-broken: {valuesFiles: [broken.yaml]}
  denied: {existing: [cluster.yaml]}
";

/// A package whose certificate is for the namespace in the value `domain`.
fn package(rest: &str) -> Option<Project> {
    let kptfile = format!("apiVersion: crdpack/v1\nkind: Package\nupstream: {{path: upstream}}\nlayout: fork\n{rest}");
    let project = chart().helm(&tools::program("helm")?).file("kptfile", kptfile);
    project.write("chart/values.yaml", "domain: widgets\n");
    project.write("upstream/Chart.yaml", project.read("chart/Chart.yaml"));
    project.write("broken.yaml", "domain: default\n");
    project.write(
        "cluster.yaml",
        "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: deny}\nspec: {podSelector: {}}\n",
    );
    project.replace("chart/templates/all.yaml", ".widgets.svc", ".{{ .Values.domain }}.svc");
    Some(project)
}

fn line_of(text: &str, start: &str) -> usize {
    text.lines().position(|line| line.trim_start().starts_with(start)).unwrap() + 1
}

#[test]
fn a_finding_is_reported_once_with_its_profiles() {
    let project = need!(package(PROFILES));
    let run = project.run(&["verify", "--format=json"]).exits(1);
    let [found] = &run.findings("cert-san")[..] else { panic!("{run}") };
    assert_eq!((&found["profile"], &found["profiles"]), (&json!("also-broken"), &json!(["also-broken", "broken"])));
    assert_eq!(run.findings("webhook-blocked")[0]["locations"], json!([{"file": "cluster.yaml", "line": 4}]));

    assert!(verdict(&project.run(&["verify", "--format=json", "--profile=default"])).is_empty());
    project.run(&["verify", "--profile=denied"]).exits(1).says("profiles  denied").never_says("cert-san");
    project.run(&["verify", "--profile=broken", "--set=domain=widgets"]).never_says("cert-san");
    project.run(&["verify", "--profile=brokn"]).exits(2).says("did you mean `broken`");
    project.write("broken.yaml", "domain: ']'\n");
    project.run(&["verify"]).exits(2).says("in the profile `also-broken`");
}

#[test]
fn allow_takes_findings_out_and_must_be_needed() {
    let allow = "allow:
  - {check: cert-san, object: 'Validating*/widget-*', reason: known}
  - {check: webhook-blocked, object: 'Other/*', reason: stale}
";
    let project = need!(package(&format!("{PROFILES}{allow}")));
    let run = project.run(&["verify", "--format=json"]);
    assert_eq!(verdict(&run), ["error webhook-blocked"]);
    let [unused] = &run.findings("allow-unused")[..] else { panic!("{run}") };
    let line = line_of(&project.read("kptfile"), "- {check: webhook-blocked");
    assert_eq!(unused["locations"], json!([{"file": "kptfile", "line": line}]));
    project.run(&["verify", "--profile=broken", "-v"]).says("known").never_says("allow-unused");
    project.replace("kptfile", "cert-san", "cert-sans");
    project.run(&["verify"]).exits(2).says("kptfile:11").says("did you mean `cert-san`");
}

#[test]
fn a_location_opens_from_where_the_command_ran() {
    let helm = need!(tools::program("helm"));
    let project = chart().helm(&helm);
    project.replace("chart/templates/all.yaml", ".widgets.svc", ".{{ .Release.Name }}.other");
    let line = line_of(&project.read("chart/templates/all.yaml"), "dnsNames");
    let related = |args: &[&str]| {
        project.run(&[&["verify", "--format=json", "-n=widgets"], args].concat()).findings("cert-san")[0]["locations"]
            [1]
        .clone()
    };
    assert_eq!(related(&[]), json!({"file": "chart/templates/all.yaml", "line": line}));
    assert_eq!(related(&["-C", "chart"])["file"], "chart/templates/all.yaml");

    let dependency = "dependencies: [{name: widgets, version: 1.0.0, alias: upstream}]";
    project.write("outer/Chart.yaml", format!("apiVersion: v2\nname: outer\nversion: 1.0.0\n{dependency}\n"));
    project.exec(&helm, &["package", "chart", "--destination=outer/charts"]).ok();
    assert_eq!(
        related(&["outer"]),
        json!({"file": "outer/charts/widgets-1.0.0.tgz!/templates/all.yaml", "line": line})
    );
}

#[test]
fn where_no_line_is_certain_the_rendered_lines_are_shown() {
    let project =
        chart().helm(&need!(tools::program("helm"))).file("chart/values.yaml", "pods: {selector: {app: other}}\n");
    project.replace(
        "chart/templates/all.yaml",
        "  selector: {app: widget}",
        "  {{- toYaml .Values.pods | nindent 2 }}",
    );
    project.run(&["verify"]).exits(1).says("chart/templates/all.yaml\n    | selector:\n    |   app: other\n");
}

#[test]
fn verbose_draws_sound_chains_too() {
    let project = chart().helm(&need!(tools::program("helm")));
    project.run(&["verify"]).ok().never_says("calls");
    project.run(&["verify", "-v"]).ok().says(
        "ValidatingWebhookConfiguration/widget-validation (1 webhook, fails closed)
  ├─ calls   Service widgets/widget-webhook, port 443 -> Deployment/widget, port 9443
  ├─ serves  Secret widget-tls, issued by Certificate/widget
  ├─ issuer  Certificate/widget <- Issuer/widget-issuer
  └─ trusts  the CA of Certificate widgets/widget, injected by cert-manager
",
    );
}

#[test]
fn a_frozen_webhook_that_converts_nothing_yet_is_an_error_only_in_a_stamped_crd() {
    let dormant = WIDGET_CRD
        .replace("name: widget-webhook", "name: old-webhook")
        .replace("v2, served: true", "v2, served: false");
    let stamped = dormant.replace("annotations: {", "annotations: {crdpack.dev/digest: 'sha256:0', ");
    for (crd, severity) in [(dormant, "warning"), (stamped, "error")] {
        let project = Project::new().file("release.yaml", format!("{SOUND}---\n# Source: w/crds/widget.yaml{crd}"));
        let run = project.run(&["verify", "--manifests=release.yaml", "--format=json"]).says("frozen");
        assert_eq!(run.findings("webhook-service-missing")[0]["severity"], severity);
    }
}

#[test]
fn rendered_yaml_gives_its_own_namespace_and_origins() {
    let project = Project::new().file("release.yaml", SOUND);
    let piped = || {
        let input = Stdio::from(std::fs::File::open(project.path("release.yaml")).unwrap());
        Run::of(
            project
                .command(env!("CARGO_BIN_EXE_crdpack"))
                .args(["verify", "--manifests=-", "--format=json"])
                .stdin(input),
        )
    };
    assert!(verdict(&piped().ok()).is_empty());
    let elsewhere = project.run(&["verify", "--manifests=release.yaml", "-n=other", "--format=json"]).exits(1);
    let at = json!({"file": "release.yaml", "line": line_of(SOUND, "service:")});
    assert_eq!(elsewhere.findings("webhook-service-missing")[0]["locations"][0], at);

    let crd = WIDGET_CRD.trim_start().replace("name: widget-webhook", "name: old-webhook");
    project.write(
        "release.yaml",
        format!("{SOUND}---\n# Source: w/charts/sub/crds/all.yaml\n# A file of two\n---\n{crd}"),
    );
    let at = json!({"file": "w/charts/sub/crds/all.yaml", "line": line_of(&crd, "clientConfig") + 2});
    assert_eq!(piped().exits(1).says("frozen").findings("webhook-service-missing")[0]["locations"][0], at);

    project.write("release.yaml", "");
    piped().exits(2).says("holds no Kubernetes objects");
    project.write("release.yaml", "a: [");
    piped().exits(2).says("<stdin>");
}

#[test]
fn objects_of_the_wrong_shape_do_not_panic() {
    fn pointers(value: &serde_json::Value, at: String, found: &mut Vec<String>) {
        let keyed = value.as_object().into_iter().flatten().map(|(key, child)| (key.replace('/', "~1"), child));
        let listed =
            value.as_array().into_iter().flatten().enumerate().map(|(index, child)| (index.to_string(), child));
        keyed.chain(listed).for_each(|(step, child)| pointers(child, format!("{at}/{step}"), found));
        found.push(at);
    }
    let sound = super::fixture::Release::sound().with(WIDGET_CRD);
    for (index, object) in sound.objects.iter().enumerate() {
        let mut found = Vec::new();
        pointers(object, String::new(), &mut found);
        for (pointer, wrong) in found.iter().zip([json!("é"), json!([7]), json!({"a": null}), json!(-1)].iter().cycle())
        {
            let mut release = sound.clone();
            *release.objects[index].pointer_mut(pointer).unwrap() = wrong.clone();
            let run = release.verify(&["-v"]);
            assert!(matches!(run.code, Some(0 | 1)), "{pointer}: {run}");
        }
    }
}

#[test]
fn explain_prints_a_checks_page() {
    let project = Project::new();
    project.run(&["explain"]).ok().says("cert-san ").says("crd-race ");
    project
        .run(&["explain", "webhook-mesh-tls"])
        .ok()
        .says("certificate is not valid for any names")
        .says("\nFix. ")
        .never_says("```");
    project.run(&["explain", "cert-sam"]).exits(2).says("did you mean `cert-san`");
    assert_eq!(project.run(&["explain", "cert-ref", "--format=json"]).json()["checks"][0]["check"], "cert-ref");
}

#[test]
fn objects_of_one_name_in_two_namespaces_are_two_findings() {
    let map = |namespace| {
        format!(
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a, namespace: {namespace}}}\ndata: {{k: a, k: b}}\n"
        )
    };
    let project = Project::new().file("all.yaml", map("east") + &map("west"));
    let findings = project.run(&["verify", "--manifests=all.yaml", "--format=json"]).findings("duplicate-key");
    let named: Vec<_> = findings.iter().map(|it| [&it["object"], &it["namespace"]]).collect();
    assert_eq!(named, [["ConfigMap/a", "east"], ["ConfigMap/a", "west"]]);
    project.run(&["verify", "--manifests=all.yaml"]).says("ConfigMap/a in east").says("ConfigMap/a in west");
}
