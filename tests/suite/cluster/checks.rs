//! The release checks of `verify`, each with a case that trips it and a near miss.

use serde_json::{Value, json};

use super::scenario::{NOTHING, found};
use super::upstream::kind;
use crate::support::corpus::Corpus;
use crate::support::{Project, Run, tools};

const GROUP: &str = "example.com";

fn chart(files: &[(&str, &Value)]) -> Project {
    let project = Project::new().file("Chart.yaml", "apiVersion: v2\nname: widgets\nversion: 1.0.0\n");
    files.iter().fold(project, |project, (path, object)| project.file(path, format!("{object:#}\n")))
}

fn verify(project: &Project, flags: &[&str]) -> Run {
    project.run(&[&["verify", "--format=json"], flags].concat())
}

fn crd() -> Value {
    kind("Widget").definition(GROUP)
}

fn widget() -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "sample"}})
}

fn hook(mut object: Value, events: &str, weight: i32) -> Value {
    object["metadata"]["annotations"] = json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight.to_string()});
    object
}

#[test]
fn crd_race_follows_helms_order() {
    need!(tools::program("helm"));
    let cases = [
        ("templates/crd.yaml", crd(), widget(), true),
        ("crds/crd.yaml", crd(), widget(), false),
        ("templates/crd.yaml", hook(crd(), "pre-install", 0), widget(), true),
        ("templates/crd.yaml", crd(), hook(widget(), "pre-install", 0), true),
        ("templates/crd.yaml", crd(), hook(widget(), "post-install", 0), false),
        ("templates/crd.yaml", crd(), hook(widget(), "test", 0), false),
        ("templates/crd.yaml", hook(crd(), "pre-install", -1), hook(widget(), "pre-install", 0), false),
        ("templates/crd.yaml", hook(crd(), "pre-install", 1), hook(widget(), "pre-install", 0), true),
    ];
    for (path, crd, widget, races) in cases {
        let run = verify(&chart(&[(path, &crd), ("templates/widget.yaml", &widget)]), &[]);
        assert_eq!(found(&run, "crd-race"), races.then_some("error Widget/sample").as_slice(), "{crd} {widget}");
    }
}

#[test]
fn crd_race_minds_what_the_cluster_serves() {
    need!(tools::program("helm"));
    let project = chart(&[("templates/crd.yaml", &crd()), ("templates/widget.yaml", &widget())])
        .file("../same.yaml", crd().to_string())
        .file("../older.yaml", kind("Widget").versions(&["v1beta1"]).yaml(GROUP))
        .file("../both.yaml", format!("{}\n---\n{}\n", crd(), widget()));
    let races = |flag: &str| found(&verify(&project, &[flag]), "crd-race");
    assert_eq!(races("--existing=../same.yaml"), NOTHING);
    assert_eq!(races("--existing=../older.yaml"), ["error Widget/sample"]);
    assert_eq!(races("--manifests=../both.yaml"), ["note Widget/sample"]);
}

#[test]
fn crd_duplicate_weighs_where_the_copies_are() {
    need!(tools::program("helm"));
    let (newer, other) = (kind("Widget").field("colour").definition(GROUP), kind("Gadget").definition(GROUP));
    let cases = [
        ("crds/a.yaml", "templates/b.yaml", &crd(), Some("error widgets")),
        ("templates/a.yaml", "templates/b.yaml", &crd(), Some("error widgets")),
        ("crds/a.yaml", "crds/b.yaml", &newer, Some("error widgets")),
        ("crds/a.yaml", "crds/b.yaml", &crd(), Some("warning widgets")),
        ("crds/a.yaml", "templates/b.yaml", &other, None),
    ];
    for (first, second, copy, want) in cases {
        let run = verify(&chart(&[(first, &crd()), (second, copy)]), &[]);
        assert_eq!(found(&run, "crd-duplicate"), want.as_slice(), "{first} and {second}");
    }
}

#[test]
fn crd_too_large_knows_both_limits() {
    let cases = [
        (260_000, "Prune=false", None),
        (263_000, "Prune=false", Some("warning widgets")),
        (263_000, "Prune=false, ServerSideApply=true", None),
        (1_600_000, "ServerSideApply=true", Some("error widgets")),
    ];
    for (size, options, want) in cases {
        let mut crd = crd();
        crd["metadata"]["annotations"] = json!({"argocd.argoproj.io/sync-options": options});
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "x".repeat(size).into();
        let run = verify(&Project::new().file("crd.json", crd.to_string()), &["--manifests=crd.json"]);
        assert_eq!(found(&run, "crd-too-large"), want.as_slice(), "{size} with {options}");
    }
}

#[test]
fn crd_no_upgrade_path_accepts_only_a_hook_that_could_upgrade() {
    need!(tools::program("helm"));
    let pod = json!({"serviceAccountName": "upgrader", "containers": [{"name": "kubectl", "image": "kubectl:1"}]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "crds"}, "spec": {"template": {"spec": pod}}});
    let rbac =
        |kind: &str| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "crds"}});
    let mut binding = rbac("ClusterRoleBinding");
    binding["roleRef"] = json!({"kind": "ClusterRole", "name": "crds"});
    binding["subjects"] = json!([{"kind": "ServiceAccount", "name": "upgrader", "namespace": "widgets"}]);

    for (event, verb, upgrades) in
        [("pre-upgrade", "patch", true), ("pre-install", "patch", false), ("pre-upgrade", "get", false)]
    {
        let mut role = rbac("ClusterRole");
        role["rules"] = json!([{"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": [verb]}]);
        let project = chart(&[
            ("crds/widgets.yaml", &crd()),
            ("crds/gadgets.yaml", &kind("Gadget").definition(GROUP)),
            ("templates/job.yaml", &hook(job.clone(), event, 0)),
            ("templates/role.yaml", &role),
            ("templates/binding.yaml", &binding),
        ]);
        let run = verify(&project, &[]);
        assert_eq!(
            found(&run, "crd-no-upgrade-path"),
            (!upgrades).then_some("warning gadgets").as_slice(),
            "{event} {verb}"
        );
        if !upgrades {
            run.says("2 CRDs in crds/").says("upgrade.crds: CreateReplace");
        }
    }
}

#[test]
fn crd_no_upgrade_path_knows_real_upgrade_hooks() {
    let (corpus, _helm) = (need!(Corpus::with(&["charts/secrets-store-csi-driver"])), need!(tools::program("helm")));
    let warnings = |flags: &[&str]| {
        let chart = corpus.chart("secrets-store-csi-driver-1.6.0");
        verify(&Project::new(), &[&[chart.as_str()], flags].concat()).findings("crd-no-upgrade-path").len()
    };
    assert_eq!(warnings(&[]), 0);
    assert_eq!(warnings(&["--set=linux.crds.enabled=false"]), 1);
}

#[test]
fn release_too_large_warns_then_fails_and_spares_subcharts() {
    need!(tools::program("helm"));
    // Digests do not compress, so such a file takes about four thirds of its size.
    let noise = |kilobytes: u32| -> Vec<u8> {
        let digest = |index: u32| <sha2::Sha256 as sha2::Digest>::digest(index.to_be_bytes());
        (0..kilobytes * 1000 / 32).flat_map(digest).collect()
    };
    let cases = [
        ("files/data", 670, None),
        ("files/data", 730, Some("warning Chart/widgets")),
        ("files/data", 820, Some("error Chart/widgets")),
        ("charts/data/files/data", 820, None),
    ];
    for (path, kilobytes, want) in cases {
        let project = chart(&[]).file("charts/data/Chart.yaml", "apiVersion: v2\nname: data\nversion: 1.0.0\n");
        let run = verify(&project.file(path, noise(kilobytes)), &[]);
        assert_eq!(found(&run, "release-too-large"), want.as_slice(), "{kilobytes} kB in {path}");
    }
}
