//! However a chart spreads its CRDs over files, extraction gives each once, with its content as it was.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::{CHART_YAML, Files, assert_same, crd, project, restore};
use crate::support::yaml_documents;

const FILES: [&str; 6] = [
    "crds/a.yaml",
    "crds/deep/b c.yml",
    "templates/a.yaml",
    "templates/crds/b.yaml",
    "charts/sub/crds/a.yaml",
    "charts/sub/templates/a.yaml",
];
const SEPARATORS: [&str; 4] = ["\n---\n", "\n--- # next\n", "\n---\n# nothing\n---\n", "\r\n---\r\n"];

/// Text that YAML would take for something else, were it written carelessly.
fn awkward_text() -> impl Strategy<Value = String> {
    let words = ["yes", "n", "1.10", "0755", "1e3", "~", "=", "<<", "a\n---\nb", "# Source: x", " a\n", "2001-01-01"];
    prop_oneof![prop::sample::select(words.to_vec()).prop_map(str::to_owned), "[a-cé :#\\n\\t'\"|>*&!%-]{1,12}"]
}

fn schema() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        (awkward_text(), awkward_text()).prop_map(|(a, b)| json!({"type": "string", "default": a, "enum": [a, b]})),
        any::<i32>().prop_map(|most| json!({"type": "integer", "maximum": most})),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        (prop::collection::btree_map(awkward_text(), inner, 1..4), awkward_text())
            .prop_map(|(fields, about)| json!({"type": "object", "description": about, "properties": fields}))
    })
}

#[test]
fn every_crd_comes_out_once_and_unchanged() {
    let project = need!(project());
    let placed = (schema(), prop::sample::select(FILES.to_vec()), prop::sample::select(SEPARATORS.to_vec()));
    let config = Config { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new(Config { max_shrink_iters: 40, ..config });
    let outcome = runner.run(&prop::collection::vec(placed, 1..10), |crds| {
        let mut chart = Files::from([
            ("Chart.yaml".to_owned(), CHART_YAML.into()),
            ("charts/sub/Chart.yaml".to_owned(), CHART_YAML.replace("demo", "sub").into()),
        ]);
        let mut wanted = BTreeMap::new();
        for (index, (schema, file, separator)) in crds.into_iter().enumerate() {
            let mut crd = yaml_documents(&crd(&format!("n{index}s"))).remove(0);
            crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = json!({"spec": schema});
            chart.entry(file.to_owned()).or_default().extend(format!("# A CRD.\n{crd:#}{separator}").bytes());
            wanted.insert(format!("n{index}s.example.com.yaml"), crd["spec"].take());
        }
        restore(&project, "", &Files::new());
        restore(&project, "c", &chart);
        project.run(&["extract", "c", "--out", "again/crds"]).ok();
        let first = project.snapshot("again/crds");
        let got = first.keys().map(|name| (name.clone(), project.yaml(&format!("again/crds/{name}"))["spec"].take()));
        prop_assert_eq!(got.collect::<BTreeMap<_, _>>(), wanted);

        project.write("again/Chart.yaml", CHART_YAML);
        for path in first.keys().map(|name| format!("again/crds/{name}")) {
            // Comments are kept, so the heading would come out twice.
            project.write(&path, project.read(&path).split_once('\n').unwrap().1);
        }
        project.run(&["extract", "again", "--out", "second"]).ok();
        assert_same(&project.snapshot("second"), &first, "extracting what was extracted");
        Ok(())
    });
    outcome.unwrap();
}
