//! The keeper tells a stale CRD by the digest of the live one, so crdpack has to know what the API server makes of a file.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::scenario::under_helm4;
use super::upstream::{Crds, kind};
use crate::support::control_plane::ControlPlane;
use crate::support::corpus::{Corpus, set_flags};
use crate::support::{Project, tools, yaml_documents};

const DIGESTS: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: digests}
data:
{{- range (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "").items }}
  {{ .metadata.name }}: {{ dig "annotations" "crdpack.dev/digest" "none" .metadata }} sha256:{{ pick .spec "names" "scope" "versions" | toRawJson | sha256sum }}
{{- end }}
"#;

/// By name, whether Helm's digest of each live CRD is the one that `apply` stamped from its file.
fn agreement(project: &Project) -> BTreeMap<String, bool> {
    project.write("../digests/Chart.yaml", "apiVersion: v2\nname: digests\nversion: 1.0.0\n");
    project.write("../digests/templates/digests.yaml", DIGESTS);
    let rendered = project.exec("helm", &["template", "../digests", "--dry-run=server"]).ok();
    let agrees = |pair: &Value| pair.as_str().unwrap().split_once(' ').is_some_and(|(file, live)| file == live);
    let digests = yaml_documents(&rendered.stdout).remove(0);
    digests["data"].as_object().unwrap().iter().map(|(name, pair)| (name.clone(), agrees(pair))).collect()
}

#[test]
fn every_corpus_crd_has_the_digest_of_its_file() {
    let (corpus, _helm, plane) =
        (need!(Corpus::with(&["charts/"])), need!(tools::program("helm")), need!(ControlPlane::start()));
    let project = plane.project();
    let mut charts = corpus.charts();
    charts.sort_by_key(|chart| semver::Version::parse(chart.version.trim_start_matches('v')).unwrap());
    let newest: BTreeMap<_, _> = charts.iter().filter(|it| !it.crds.is_empty()).map(|it| (&it.name, it)).collect();
    for chart in newest.values() {
        let flags = set_flags(chart.set_required.iter().chain(&chart.set_all_crds));
        project.run(&[&["apply", chart.path.to_str().unwrap(), "--take-ownership"], &flags[..]].concat()).ok();
    }

    let agreement = agreement(&project);
    let differing: Vec<_> = newest.values().flat_map(|chart| &chart.crds).filter(|name| !agreement[*name]).collect();
    assert!(differing.is_empty() && agreement.len() > 150, "{differing:?} of {}", agreement.len());
}

#[test]
fn what_the_api_server_rewrites_is_no_difference() {
    under_helm4("rewritten", |it| {
        let fields = [
            json!({"type": "integer", "maximum": 9_223_372_036_854_775_807_u64, "minimum": 0}),
            json!({"type": "number", "maximum": 10.0, "minimum": 0.5, "default": 2.0}),
            json!({"type": "number", "multipleOf": 1e-7, "maximum": 0.00001}),
            json!({"type": "number", "maximum": 1e21, "minimum": -1e20, "enum": [1.0, 1.5]}),
            json!({"type": "string", "description": "<a> & \u{2028} é \u{7f} \u{8}", "default": "", "nullable": false}),
            json!({"type": "object", "properties": {}, "required": [], "default": {}, "additionalProperties": true}),
            json!({"type": "array", "items": {"type": "string", "title": ""}, "uniqueItems": false, "minItems": 0}),
            json!({"type": "string", "x-kubernetes-validations": [{"rule": "true", "message": "", "fieldPath": ""}]}),
            json!({"type": "string", "externalDocs": {"url": "https://example.com", "description": ""}}),
        ];
        let chart = it.upstream(Crds::InFolder, &[]);
        for (index, field) in fields.iter().enumerate() {
            let mut crd = kind("Widget").definition(&format!("case{index}.{}", it.group));
            crd["spec"]["preserveUnknownFields"] = false.into();
            crd["spec"]["names"]["shortNames"] = json!([]);
            let version = &mut crd["spec"]["versions"][0];
            version["schema"]["openAPIV3Schema"]["properties"]["spec"] = field.clone();
            version["subresources"] = json!({});
            version["additionalPrinterColumns"] =
                json!([{"name": "A", "type": "string", "jsonPath": ".a", "priority": 0}]);
            it.project.write(&format!("{chart}/crds/{index}.json"), crd.to_string());
        }
        it.crdpack("apply", &chart, &[]).ok();

        let (agreement, states) = (agreement(&it.project), it.crdpack("preflight", &chart, &[]).ok().json());
        let is_same = |crd: &Value| crd["state"] == "current" && agreement[crd["name"].as_str().unwrap()];
        let differing = fields.iter().zip(states["crds"].as_array().unwrap()).filter(|(_, crd)| !is_same(crd));
        assert_eq!(differing.map(|(field, _)| field.to_string()).collect::<Vec<_>>(), [""; 0]);
    });
}
