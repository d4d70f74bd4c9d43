//! `crd-invalid`: how it reads, and what only shows among several CRDs or in a chart's files.

use serde_json::json;

use super::{CRD, chart, verify, verify_chart};
use crate::support::tools;

const CHECK: &str = "crd-invalid";

#[test]
fn names_the_field_and_its_line() {
    let run = verify(&[&CRD.replace("size: {type: integer}", "size: {type: array}")], &[]).exits(1);
    let finding =
        run.finds_one(CHECK, "error", "spec.versions[0] schema: properties.spec.properties.size.items is required");
    assert_eq!(finding["locations"], json!([{"file": "release.yaml", "line": 22}]));
}

#[test]
fn suggests_the_keyword_that_was_meant() {
    verify(&[&CRD.replace("required:", "requried:")], &[]).finds_one(CHECK, "warning", "did you mean `required`?");
}

#[test]
fn a_name_can_be_held_by_one_crd_of_a_group() {
    let gadgets = CRD.replace("widgets", "gadgets");
    verify(&[CRD, &gadgets], &[]).finds_one(CHECK, "error", "`Widget` is taken");
    verify(&[CRD], &[&gadgets]).finds_one(CHECK, "error", "`Widget` is taken");
    verify(&[CRD, &gadgets.replace("example.com", "example.org")], &[CRD]).finds_no(CHECK);
}

#[test]
fn finds_the_files_that_fail_an_install_or_are_lost() {
    need!(tools::program("helm"));
    let named = |name: &str| CRD.replace("example.com", &format!("{name}.example.com"));
    let sound = [
        ("crds/README.md", CRD.to_owned()),
        ("crds/deep/a.YML", format!("# a comment\n--- # another\n{}...\n---\nnull\n", named("a"))),
        ("crds/a.json", crate::support::yaml_documents(&named("h"))[0].to_string()),
        ("crds/long.yaml", format!("{}{}", named("b"), "#".repeat(4095))),
    ];
    let broken = [
        ("CRDs/a.yaml", named("c"), "does not install"),
        ("crds/a.yaml.tpl", named("d"), "does not install"),
        ("crds/comments.yaml", "# nothing yet\n---\n".to_owned(), "holds no object"),
        ("crds/empty-list.yaml", "{apiVersion: v1, kind: List, items: []}".to_owned(), "holds no object"),
        ("crds/empty.yaml", String::new(), "holds no object"),
        ("crds/ended.yaml", format!("{}...\n{}", named("e"), named("f")), "drops what follows"),
        ("crds/inline.yaml", "--- {apiVersion: v1, kind: ConfigMap}\n".to_owned(), "more on its line"),
        ("crds/kustomization.yaml", "resources: [a.yaml]\n".to_owned(), "without a kind"),
        ("crds/last.yaml", format!("{}{}", named("g"), "#".repeat(4096)), "drops this last line"),
        ("crds/template.yaml", "{{- if .Values.on }}\nkind: [\n".to_owned(), "cannot be read"),
        (
            "crds/lists.yaml",
            "{kind: List, items: [{apiVersion: v1, kind: List, items: []}]}".to_owned(),
            "a List inside",
        ),
    ];
    let project = chart();
    sound.iter().for_each(|(path, text)| project.write(&format!("chart/{path}"), text));
    verify_chart(&project, &[]).finds_no(CHECK);

    broken.iter().for_each(|(path, text, _)| project.write(&format!("chart/{path}"), text));
    let findings = verify_chart(&project, &[]).exits(1).findings(CHECK);
    for (path, _, words) in &broken {
        let finding = findings.iter().find(|finding| finding["object"] == format!("File/{path}"));
        assert!(finding.is_some_and(|it| it["message"].as_str().unwrap().contains(words)), "{path}: {findings:#?}");
    }
    assert_eq!(findings.len(), broken.len(), "{findings:#?}");
}

#[test]
fn a_subchart_that_is_turned_off_installs_no_files() {
    need!(tools::program("helm"));
    let dependency = "dependencies: [{name: part, alias: extra, version: 1.0.0, condition: extra.enabled}]";
    let project = chart()
        .file("chart/Chart.yaml", format!("apiVersion: v2\nname: widget\nversion: 1.0.0\n{dependency}\n"))
        .file("chart/values.yaml", "extra: {enabled: false}\n")
        .file("chart/templates/crd.yaml", CRD)
        .file("chart/charts/part/Chart.yaml", "apiVersion: v2\nname: part\nversion: 1.0.0\n")
        .file("chart/charts/part/crds/empty.yaml", "");
    verify_chart(&project, &[]).finds_no(CHECK);
    let finding = verify_chart(&project, &["--set=extra.enabled=true"]).finds_one(CHECK, "error", "holds no object");
    assert_eq!(finding["object"], "File/charts/extra/crds/empty.yaml");
}
