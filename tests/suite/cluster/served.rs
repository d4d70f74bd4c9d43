//! The API server rewrites parts of a CRD, which neither `preflight` nor the keeper may take for a change.

use serde_json::{Value, json};

use super::scenario::under_helm4;
use super::upstream::{Crds, kind};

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

        let states = it.crdpack("preflight", &chart, &[]).ok().json();
        let is_same = |crd: &Value| crd["state"] == "current";
        let differing = fields.iter().zip(states["crds"].as_array().unwrap()).filter(|(_, crd)| !is_same(crd));
        assert_eq!(differing.map(|(field, _)| field.to_string()).collect::<Vec<_>>(), [""; 0]);

        // No release owns them, so a change would stop the install.
        it.install(&it.package(&chart, &[]), &["--skip-crds"]).ok();
    });
}
