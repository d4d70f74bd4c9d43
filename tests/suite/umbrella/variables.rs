//! Flux's `postBuild` variables, and the stand-ins for those that cannot be read.

use serde_json::{Value, json};

use super::fleet::{object, verdicts, write_chart};
use super::repository::{CLAIM, TELLING, cause, checkout, commit, diff, kustomization, release, rows, verify, write};

#[test]
fn a_variable_must_be_set_once_flux_substitutes() {
    let project = need!(checkout());
    write_chart(&project, "charts/app", "app", &[("templates/t.yaml", TELLING)]);
    let values = json!({"a": "${size:=2}", "b": "pa$$word $HOME", "c": "x${typo}"});
    write(&project, "apps/app.yaml", &[release("app", "app", json!({"values": values}))]);
    let optional = json!([{"kind": "ConfigMap", "name": "site", "optional": true}]);
    for (post_build, values, is_refused) in [
        (json!({}), r#"{"a":"${size:=2}","b":"pa$$word $HOME","c":"x${typo}"}"#, false),
        (json!({"substituteStrategy": "Always"}), r#"{"a":2,"b":"pa$word $HOME","c":"x"}"#, true),
        (json!({"substitute": {"typo": ""}}), r#"{"a":2,"b":"pa$word $HOME","c":"x"}"#, false),
        (json!({"substitute": {"size": "3"}, "substituteFrom": optional}), r#""c":"xcrdpack-stand-in-typo""#, false),
    ] {
        write(&project, "start.yaml", &[kustomization("apps", "apps", json!({"postBuild": post_build}))]);
        let run = verify(&project, "start.yaml", &[]);
        assert!(cause(&run, "app").contains(values), "{run}");
        assert_eq!(cause(&run, "-").contains("nothing sets `typo` in apps/app.yaml"), is_refused, "{run}");
    }
}

#[test]
fn a_release_with_an_encrypted_variable_is_still_checked_and_compared() {
    let project = need!(checkout());
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: '{{ .Values.name | default \"s\" }}'}\nspec: {ports: [{port: 80}]}";
    let schema = r#"{"properties": {"port": {"type": "integer"}}}"#;
    let files = [("templates/c.yaml", CLAIM), ("templates/s.yaml", service), ("values.schema.json", schema)];
    write_chart(&project, "charts/app", "app", &files);
    let app = |name: &str, values: Value| release(name, "app", json!({"values": values}));
    let releases = [
        app("fine", json!({"name": "${DOMAIN}"})),
        app("name", json!({"name": "s.${DOMAIN}"})),
        app("schema", json!({"port": "${DOMAIN}"})),
        app("wrong", json!({"name": "${DOMAIN}", "port": "eighty"})),
    ];
    write(&project, "apps/all.yaml", &releases);
    let data = json!({"metadata": {"namespace": "flux-system"}, "stringData": {"DOMAIN": "ENC[AES256_GCM,data:AA==,type:str]"}});
    let spec = json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "site"}]}});
    write(&project, "start.yaml", &[kustomization("apps", "apps", spec), object("v1", "Secret", "site", data)]);
    let run = verify(&project, "start.yaml", &[]).exits(1);
    assert_eq!(rows(&run, "result"), ["fine passed", "name not verified", "schema not verified", "wrong failed"]);
    assert!(
        cause(&run, "fine").contains("`DOMAIN` comes from the Secret flux-system/site, which is encrypted"),
        "{run}"
    );

    commit(&project);
    project.replace("charts/app/templates/c.yaml", "name: data", "name: other");
    assert_eq!(verdicts(&diff(&project, "start.yaml", &["--only=fine"]).exits(1), "upgrade-deletes"), ["fine error"]);
}
