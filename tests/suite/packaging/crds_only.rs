//! Packages of CRDs alone, and `extract` of what is no chart.

use serde_json::{Value, json};

use super::{crd, crd_files, crd_names, package, project, rendered, sample_repository};
use crate::support::git::GitRepo;
use crate::support::server::Server;
use crate::support::{Project, tools};

const OPERATOR: &str = "apiVersion: v1\nkind: Namespace\nmetadata: {name: operator}\n";

fn has_only(project: &Project, crds: &[&str]) {
    project.run(&["package", "--strict", "--offline"]).ok();
    let objects = rendered(project, &need!(tools::program("helm")), &package(project), &[]);
    assert_eq!((crd_names(&objects), objects.len()), (crds.to_vec(), crds.len()));
}

#[test]
fn a_chart_gives_its_crds_and_bumps() {
    let project = need!(project());
    project.run(&["init", "widget-operator", "--repo", &sample_repository(), "--version=0.1.0", "--crds-only"]).ok();
    assert_eq!(
        project.yaml("kptfile")["release"],
        json!({"name": "widget-operator-crds", "namespace": "widget-operator"})
    );
    project.run(&["bump", "0.2.0"]).ok();
    has_only(&project, &["gadgets.example.com", "widgets.example.com"]);
    assert!(package(&project).ends_with("widget-operator-crds-0.2.0.tgz"));
}

#[test]
fn a_bundle_by_url_is_pinned_and_bumps() {
    let (project, server) = (need!(project()), Server::start());
    server.serve("/v1.0.0/install.yaml", format!("{OPERATOR}---\n{}", crd("Bolt")));
    server.serve("/v1.1.0/install.yaml", format!("{OPERATOR}---\n{}---\n{}", crd("Bolt"), crd("Cog")));
    project.run(&["init", &server.url("/v1.0.0/install.yaml")]).ok();
    has_only(&project, &["bolts.example.com"]);
    project.run(&["bump", "1.1.0"]).ok();
    has_only(&project, &["bolts.example.com", "cogs.example.com"]);
    assert!(package(&project).ends_with("example-crds-1.1.0.tgz"));

    server.serve("/v1.1.0/install.yaml", crd("Nut"));
    project.run(&["sync"]).exits(2).says("--accept-digest");
    project.run(&["extract", &server.url("/v1.0.0/install.yaml"), "--out=../out"]).ok();
    assert_eq!(crd_files(&project, "../out"), ["bolts.example.com"]);
}

#[test]
fn a_kustomization_in_git_is_built_with_what_it_refers_to() {
    let project = need!(project());
    need!(tools::program("kubectl"));
    let repository = GitRepo::init(&project, "../operator.git");
    let write = |path: &str, text: &str| project.write(&format!("../operator.git/config/{path}"), text);
    write("default/kustomization.yaml", "resources: [../crd]\n");
    write("crd/kustomization.yaml", "resources: [bases/bolt.yaml]\npatches: [{path: patch.yaml}]\n");
    write("crd/bases/bolt.yaml", &crd("Bolt"));
    write(
        "crd/patch.yaml",
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: bolts.example.com, labels: {patched: 'yes'}}\n",
    );
    repository.release("v1.0.0");
    write("crd/bases/bolt.yaml", &format!("{}---\n{}", crd("Bolt"), crd("Cog")));
    repository.release("v1.1.0");

    project.run(&["init", &format!("{}/config/default@v1.0.0", repository.url())]).ok();
    assert_eq!(project.yaml("chart/crds/bolts.example.com.yaml")["metadata"]["labels"]["patched"], "yes");
    project.run(&["bump"]).ok();
    has_only(&project, &["bolts.example.com", "cogs.example.com"]);

    project.run(&["extract", "../operator.git/config/default", "--out=../out"]).ok();
    assert_eq!(crd_files(&project, "../out").len(), 2);
    write("crd/kustomization.yaml", "resources: ['https://example.com/crds.yaml']\n");
    project.run(&["extract", "../operator.git/config/crd", "--out=../out"]).exits(2).says("cannot be pinned");
}

#[test]
fn manifests_without_a_crd_are_refused() {
    let project = need!(project()).file("../install.yaml", OPERATOR);
    project.run(&["init", "../install.yaml"]).exits(2).says("no CRD");
    assert!(project.snapshot("").is_empty());
}

#[test]
fn a_schema_takes_what_the_api_server_keeps() {
    let spec = "{type: object, required: [size, mode], properties: {size: {x-kubernetes-int-or-string: true}, mode: {type: string, default: a}, \
        note: {type: string, nullable: true}, weight: {type: number, minimum: 0, exclusiveMinimum: true}, \
        any: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {a: {type: string}}}}}";
    let definition =
        crd("BigBolt").replace("{type: object}", &format!("{{type: object, properties: {{spec: {spec}}}}}"));
    let project = Project::new().file("crd.yaml", definition);
    project.run(&["extract", "crd.yaml", "--out=out", "--schemas=schemas"]).ok();
    let schema: Value = serde_json::from_str(&project.read("schemas/example.com/bigbolt_v1.json")).unwrap();
    for (spec, is_valid) in [
        (json!({"size": 1, "note": null, "weight": 1, "any": {"b": 1}}), true),
        (json!({"size": "1Gi"}), true),
        (json!({}), false),
        (json!({"size": true}), false),
        (json!({"size": 1, "weight": 0}), false),
        (json!({"size": 1, "wieght": 1}), false),
    ] {
        let object =
            json!({"apiVersion": "example.com/v1", "kind": "BigBolt", "metadata": {"name": "a"}, "spec": spec});
        assert_eq!(jsonschema::is_valid(&schema, &object), is_valid, "{spec}");
    }
}

#[test]
fn a_shared_api_is_taken_only_from_a_source_that_has_nothing_else() {
    let route = crd("HTTPRoute").replace("example.com", "gateway.networking.k8s.io");
    for (bundle, taken) in
        [(format!("{route}---\n{}", crd("Bolt")), "bolts.example.com"), (route, "httproutes.gateway.networking.k8s.io")]
    {
        let project = need!(project()).file("../install.yaml", bundle);
        project.run(&["init", "../install.yaml"]).ok();
        assert_eq!(crd_files(&project, "chart/crds"), [taken]);
    }
}

#[test]
fn a_chart_whose_only_crd_has_a_generated_ca_gives_no_package() {
    let project = need!(project());
    let init = ["init", "widget-operator", "--repo", &sample_repository(), "--version=0.1.0", "--crds-only"];
    project.run(&[&init[..], &["--set=certificates.source=generated"]].concat()).exits(2).says("would be empty");
}
