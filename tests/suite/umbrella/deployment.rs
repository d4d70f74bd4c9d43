//! A package is rendered as Flux will render it.

use serde_json::{Value, json};

use super::fleet::{Fleet, WIDGET, crd, object, row, verdicts, widget_crd, write_chart};
use crate::support::{Run, tools};

/// A template that fails with the text, which shows what the render was given.
fn telling(text: &str) -> String {
    format!("{{{{ fail (print \"<\" {text} \">\") }}}}")
}

fn cause(run: &Run, package: &str) -> String {
    let finding = run.findings("package-unverified").into_iter().find(|finding| finding["package"] == package);
    finding.unwrap_or_else(|| panic!("{package}: {run}"))["details"][0]["text"].as_str().unwrap().to_owned()
}

#[test]
fn helm_gets_the_name_namespace_and_values_of_the_helm_release() {
    let mut fleet = need!(Fleet::new());
    let data = json!({"values.yaml": "a: map\nb: map", "token": "'007'"});
    fleet.object(object("v1", "ConfigMap", "site", json!({"data": data})));
    let from = json!([
        {"kind": "ConfigMap", "name": "site"},
        {"kind": "Secret", "name": "absent", "optional": true},
        {"kind": "ConfigMap", "name": "site", "valuesKey": "token", "targetPath": "c.d"},
    ]);
    let template = telling(r#".Release.Name " " .Release.Namespace " " (toJson .Values)"#);
    let spec = json!({"targetNamespace": "shop", "valuesFrom": from, "values": {"b": "inline"}});
    fleet.package("till", spec, &[("templates/t.yaml", &template)]);
    let run = fleet.verify(&[]).exits(1);
    assert!(cause(&run, "till").contains(r#"<shop-till shop {"a":"map","b":"inline","c":{"d":"007"}}>"#), "{run}");
    assert_eq!(row(&run, "till")["result"], "failed");
}

#[test]
fn only_the_first_document_of_a_values_key_counts() {
    let mut fleet = need!(Fleet::new());
    let cases = [
        ("commented", "# site\n---\na: 1\n---\n# end\n", r#"<{"a":1}>"#),
        ("empty", "---\n---\na: 1\n", "<{}>"),
        ("several", "a: 1\n---\na: 2\nb: [\n", r#"<{"a":1}>"#),
    ];
    let template = format!("{{{{ if .Release.Namespace | eq \"tell\" }}}}{}{{{{ end }}}}", telling("(toJson .Values)"));
    for (name, text, _) in cases {
        fleet.object(object("v1", "ConfigMap", name, json!({"data": {"values.yaml": text}})));
        let from = json!([{"kind": "ConfigMap", "name": name}]);
        fleet.package(name, json!({"valuesFrom": from}), &[("templates/t.yaml", &template)]);
        fleet.release_of(&format!("{name}-told"), name, json!({"valuesFrom": from, "targetNamespace": "tell"}));
    }
    let run = fleet.verify(&[]).says("only the first YAML document in the key `values.yaml` of ConfigMap/several");
    for (name, _, values) in cases {
        assert!(cause(&run, &format!("{name}-told")).contains(values), "{name}: {run}");
    }
    assert_eq!(verdicts(&run, "values-ignored"), ["empty warning", "several warning"]);
}

#[test]
fn values_that_only_the_cluster_has_leave_a_package_unverified() {
    let mut fleet = need!(Fleet::new());
    fleet.package("app", json!({"valuesFrom": [{"kind": "Secret", "name": "site"}]}), &[]);
    let run = fleet.verify(&[]).ok();
    assert_eq!(verdicts(&run, "package-unverified"), ["app warning"]);
    assert_eq!(row(&run, "app")["result"], "not verified");
    fleet.verify(&["--strict"]).exits(1);

    let body = json!({"metadata": {"namespace": "platform"}, "stringData": {"values.yaml": "unread: hunter2"}});
    fleet.project.write("site.json", object("v1", "Secret", "site", body).to_string());
    let run = fleet.verify(&["--existing=site.json"]).ok().never_says("hunter2");
    assert_eq!(row(&run, "app")["result"], "passed");
    assert_eq!(run.findings("values-ignored")[0]["details"][0]["text"], "the key `values.yaml` of Secret/site");
}

#[test]
fn a_secret_of_values_may_name_no_namespace_or_be_encrypted() {
    let mut fleet = need!(Fleet::new());
    fleet.package("app", json!({"valuesFrom": [{"kind": "Secret", "name": "site"}]}), &[]);
    for (metadata, text, result) in [
        (json!({}), "{}", "passed"),
        (json!({"namespace": "other"}), "{}", "not verified"),
        (json!({}), "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]", "not verified"),
    ] {
        let body = json!({"metadata": metadata, "stringData": {"values.yaml": text}});
        fleet.project.write("site.json", object("v1", "Secret", "site", body).to_string());
        let run = fleet.verify(&["--existing=site.json"]).ok();
        assert_eq!(row(&run, "app")["result"], result, "{run}");
        assert_eq!(run.stdout.contains("encrypted with SOPS"), text.starts_with("ENC"), "{run}");
    }
}

#[test]
fn what_helm_says_of_a_secret_value_is_masked() {
    let mut fleet = need!(Fleet::new());
    fleet.object(object("v1", "Secret", "site", json!({"stringData": {"values.yaml": "db: '*hunter2'"}})));
    let spec = json!({"valuesFrom": [{"kind": "Secret", "name": "site"}], "values": {"mode": "sharded"}});
    let schema = r#"{"properties": {"db": {"pattern": "^[a-z]+$"}}}"#;
    fleet.package("told", spec.clone(), &[("templates/t.yaml", &telling(r#".Values.db " " .Values.mode"#))]);
    fleet.package("unquoted", spec.clone(), &[("templates/t.yaml", "kind: Secret\ndb: {{ .Values.db }}")]);
    fleet.package("refused", spec, &[("values.schema.json", schema)]);
    for helm in need!(tools::helms()) {
        let helm = format!("--helm={}", helm.display());
        let run = fleet.verify(&[&helm]).exits(1).never_says("hunter2");
        assert_eq!(verdicts(&run, "package-unverified"), ["refused error", "told error", "unquoted error"]);
        assert!(cause(&run, "told").contains("<*** sharded>"), "{run}");
    }

    write_chart(&fleet.project, "alone", "alone", &[("templates/t.yaml", &telling(".Values.password .Values.mode"))]);
    fleet.project.run(&["verify", "alone", "--set=password=hunter2,mode=sharded"]).exits(2).says("<***sharded>");
}

#[test]
fn turning_schema_validation_off_covers_a_subchart_in_an_archive() {
    let mut fleet = need!(Fleet::new());
    fleet.package("checked", json!({}), &[]);
    fleet.release_of("unchecked", "checked", json!({"install": {"disableSchemaValidation": true}}));
    write_chart(&fleet.project, "strict", "strict", &[("values.schema.json", r#"{"required": ["size"]}"#)]);
    fleet.project.exec("helm", &["package", "strict", "--destination=checked/charts"]).ok();
    let run = fleet.verify(&[]).exits(1);
    assert_eq!(verdicts(&run, "package-unverified"), ["checked error"], "{run}");
}

#[test]
fn flux_never_applies_a_crd_client_side() {
    let mut fleet = need!(Fleet::new());
    let large = crd("Widget", json!({"type": "integer", "description": "word ".repeat(60_000)}));
    fleet.package("operator", json!({}), &[("templates/w.yaml", &large)]);
    fleet.project.run(&["verify", "operator"]).ok().says("crd-too-large");
    fleet.verify(&["--strict"]).ok().never_says("crd-too-large");
}

#[test]
fn copied_crds_are_compared_with_the_values_that_the_chart_needs() {
    let mut fleet = need!(Fleet::new());
    let needs = "# {{ required \"give a site\" .Values.site }}";
    let newer = crd("Widget", json!({"type": "integer", "maximum": 20}));
    let switched = format!("{{{{ if .Values.installCRDs }}}}\n{newer}{{{{ end }}}}");
    let files = [("values.yaml", "installCRDs: false"), ("templates/w.yaml", &switched), ("templates/n.yaml", needs)];
    write_chart(&fleet.project, "app/charts/part", "part", &files);
    fleet.package("app", json!({"values": {"part": {"site": "a"}}}), &[("crds/w.yaml", &widget_crd())]);
    let run = fleet.verify(&[]).exits(1);
    assert_eq!([verdicts(&run, "crd-drift"), verdicts(&run, "package-unverified")], [vec!["app error"], vec![]]);
}

#[test]
fn capabilities_hold_the_crds_of_dependencies() {
    let mut fleet = need!(Fleet::new());
    let template = telling(r#"(.Capabilities.APIVersions.Has "example.com/v1/Widget")"#);
    fleet.package("after", json!({"dependsOn": [{"name": "operator"}]}), &[("templates/t.yaml", &template)]);
    fleet.release_of("beside", "after", json!({}));
    fleet.release_of("round", "after", json!({"dependsOn": [{"name": "round"}]}));
    fleet.package("operator", json!({}), &[("crds/w.yaml", &widget_crd())]);
    let run = fleet.verify(&[]).exits(1);
    assert!(cause(&run, "after").contains("<true>") && cause(&run, "beside").contains("<false>"), "{run}");
}

fn patched(patch: Value) -> Value {
    json!({"postRenderers": [{"kustomize": {"patches": [patch]}}], "dependsOn": [{"name": "operator"}]})
}

fn set_size(path: &str) -> Value {
    patched(json!({"target": {"kind": "Widget"}, "patch": format!("- {{op: replace, path: {path}, value: 11}}")}))
}

#[test]
fn post_renderers_change_what_is_checked() {
    need!(tools::program("kubectl"));
    let mut fleet = need!(Fleet::new());
    let hook = WIDGET.replace("name: w", "name: w\n  annotations: {helm.sh/hook: post-install}");
    let mut spared = set_size("/spec/size");
    spared["postRenderStrategy"] = "nohooks".into();
    // Helm gives crds/ to no post-renderer.
    let remove =
        json!({"target": {"kind": "CustomResourceDefinition"}, "patch": "- {op: remove, path: /spec/versions}"});
    let operator = json!({"postRenderers": patched(remove)["postRenderers"]});
    fleet.package("operator", operator, &[("crds/w.yaml", &widget_crd())]);
    fleet.package("app", set_size("/spec/size"), &[("templates/w.yaml", WIDGET)]);
    fleet.package("hooked", set_size("/spec/size"), &[("templates/w.yaml", &hook)]);
    fleet.release_of("spared", "hooked", spared);
    fleet.release_of("misfit", "app", set_size("/spec/absent/size"));
    fleet.release_of("garbled", "app", patched(json!({"patch": "password: [hunter2"})));
    let run = fleet.verify(&[]).exits(1).never_says("hunter2");
    assert_eq!(verdicts(&run, "cr-invalid"), ["app error", "hooked error"]);
    assert_eq!(run.findings("cr-invalid")[0]["locations"][0]["file"], "app/templates/w.yaml");
    assert_eq!(verdicts(&run, "package-unverified"), ["garbled error", "misfit error"]);
    let misfit = cause(&run, "misfit");
    assert!(
        misfit.starts_with("a post-renderer fails: replace operation") && misfit.contains("/spec/absent/size"),
        "{run}"
    );
    assert!(cause(&run, "garbled").contains("neither a strategic merge patch"), "{run}");
    assert_eq!(row(&run, "operator")["errors"], 0);
}

#[test]
fn post_renderers_need_kustomize() {
    let mut fleet = need!(Fleet::new());
    fleet.project = fleet.project.helm(&need!(tools::program("helm"))).env("PATH", "");
    fleet.package("operator", json!({}), &[]);
    fleet.package("app", set_size("/spec/size"), &[("templates/w.yaml", WIDGET)]);
    let run = fleet.verify(&[]).ok().says("neither kustomize nor kubectl");
    assert_eq!([&row(&run, "app")["result"], &row(&run, "operator")["result"]], ["not verified", "passed"]);
}

#[test]
fn flags_that_name_nothing_stop_the_run() {
    let mut fleet = need!(Fleet::new());
    fleet.verify(&[]).exits(2).says("renders no Flux HelmRelease");
    fleet.package("shop", json!({}), &[]);
    write_chart(&fleet.project, "other", "other", &[]);
    fleet.verify(&["--only=shap"]).exits(2).says("did you mean `shop`?");
    fleet.verify(&["--package=absent=other"]).exits(2).says("no HelmRelease `absent`");
    fleet.verify(&["--package=shop=absent"]).exits(2).says("there is no chart at absent");
    fleet.verify(&["--package=shop"]).exits(2).says("NAME=DIR");
    fleet.project.run(&["verify", "platform", "--only=shop"]).exits(2).says("--umbrella");
}
