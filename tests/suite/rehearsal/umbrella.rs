//! `rehearse --umbrella`.

use serde_json::json;

use super::{FAILED, assert_finds, crd, custom, object, project, rehearse, stream};
use crate::support::{Project, tools};

fn release(name: &str, version: &str, rest: &str) -> String {
    let spec = format!(
        "spec: {{releaseName: {name}, targetNamespace: {name}, chart: {{spec: {{chart: {name}, version: {version}, \
         sourceRef: {{kind: HelmRepository, name: charts}} }} }}, {rest} }}"
    );
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", &format!("name: {name}, namespace: flux"), &spec)
}

fn publish(project: &Project, name: &str, version: &str, files: &[(&str, &str)]) {
    let folder = format!("{name}-{version}");
    project.write(&format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: {version}\n"));
    files.iter().for_each(|(path, text)| project.write(&format!("{folder}/{path}"), text));
    project.exec("helm", &["package", &folder, "--destination=repository"]).ok();
}

/// Only a post-renderer makes `frozen` immutable, and only the upgraded CRD has `glaze`.
fn write_umbrellas(project: &Project) {
    let size = "size: {type: integer, maximum: 5}";
    publish(project, "operator", "1.0.0", &[("crds/pot.yaml", &crd("Pot", size))]);
    publish(
        project,
        "operator",
        "2.0.0",
        &[("crds/pot.yaml", &crd("Pot", &format!("{size}, glaze: {{type: string}}")))],
    );
    publish(project, "shop", "1.0.0", &[("templates/pot.yaml", &custom("Pot", "a", "{{ toJson .Values.pot }}"))]);
    let map = object("v1", "ConfigMap", "name: frozen", "data: {{ toJson .Values }}");
    publish(project, "settings", "1.0.0", &[("templates/map.yaml", &map)]);
    project.exec("helm", &["repo", "index", "repository"]).ok();

    let url = format!("spec: {{url: 'file://{}'}}", project.path("repository").display());
    let source = object("source.toolkit.fluxcd.io/v1", "HelmRepository", "name: charts, namespace: flux", &url);
    let freeze = "postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, \
                  patch: '- {op: add, path: /immutable, value: true}'}]}}], commonMetadata: {labels: {team: a}}";
    for (file, operator, pot, colour) in
        [("old", "1.0.0", "size: 1", "red"), ("new", "2.0.0", "size: 1, glaze: matte", "blue")]
    {
        let releases = [
            release("shop", "1.0.0", &format!("dependsOn: [{{name: operator}}], values: {{pot: {{{pot}}}}}")),
            release("operator", operator, "upgrade: {crds: CreateReplace}"),
            release("settings", "1.0.0", &format!("values: {{colour: {colour}}}, {freeze}")),
        ];
        project.write(&format!("{file}.yaml"), stream(&[&source, &releases[0], &releases[1], &releases[2]]));
    }
}

#[test]
fn packages_are_upgraded_in_order_with_their_values_crds_and_post_renderers() {
    need!(tools::program("kubectl").and(tools::program("helm")));
    for helm in ["helm3", "helm4"] {
        let project = need!(project(helm));
        write_umbrellas(&project);
        let run = rehearse(&project, "new.yaml --from old.yaml --umbrella --offline").exits(1);
        assert_finds(&run, &[(FAILED, "ConfigMap/frozen", "immutable")]);
        let report = run.json();
        let rows =
            report["packages"].as_array().unwrap().iter().map(|row| json!([row["name"], row["step"], row["result"]]));
        let expected =
            [["operator", "upgraded", "passed"], ["settings", "upgraded", "failed"], ["shop", "upgraded", "passed"]];
        assert_eq!(json!(Vec::from_iter(rows)), json!(expected));
        assert_eq!(report["rehearsal"]["standIns"], json!([]), "the real CRD serves the shop");
    }
}

#[test]
fn one_package_gets_stand_ins_and_one_that_is_out_of_reach_is_no_pass() {
    need!(tools::program("kubectl").and(tools::program("helm")));
    let project = need!(project("helm4"));
    write_umbrellas(&project);
    project.replace("new.yaml", "chart: settings", "chart: absent");
    let run = rehearse(&project, "new.yaml --umbrella --offline --only shop,settings").ok();
    assert_finds(&run, &[("package-unverified", "HelmRelease/settings", "absent")]);
    assert_eq!(run.json()["rehearsal"]["result"], "inconclusive");
    assert_eq!(run.json()["rehearsal"]["standIns"], json!(["Pot kiln.example.com/v1"]));
    rehearse(&project, "new.yaml --umbrella --offline --only shpo").exits(2).says("did you mean `shop`?");
}
