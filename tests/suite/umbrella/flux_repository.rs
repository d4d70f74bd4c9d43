//! A folder of Flux objects is an umbrella.

use serde_json::{Value, json};

use super::fleet::{WIDGET, object, row, verdicts, widget_crd, write_chart};
use super::repository::{TELLING, URL, cause, checkout, checks, kustomization, release, verify, write};
use crate::support::Project;

/// An operator, a Widget of the repository's own, and a package with a Widget, each under a Kustomization.
fn layered(controllers: Value, configs: Value, apps: Value) -> Option<Project> {
    let project = checkout()?;
    write_chart(&project, "charts/operator", "operator", &[("crds/w.yaml", &widget_crd())]);
    write_chart(&project, "charts/shop", "shop", &[("templates/w.yaml", WIDGET)]);
    let operator = release("operator", "operator", json!({"upgrade": {"crds": "CreateReplace"}}));
    write(&project, "controllers/operator.yaml", &[operator]);
    project.write("configs/widget.yaml", WIDGET);
    write(&project, "apps/base/shop.yaml", &[release("shop", "shop", json!({}))]);
    project.write("apps/base/kustomization.yaml", "resources: [shop.yaml]");
    project.write("apps/live/kustomization.yaml", "resources: [../base]");
    let layers = [
        ("controllers", "./controllers", controllers),
        ("configs", "./configs", configs),
        ("apps", "./apps/live", apps),
    ];
    write(&project, "clusters/live/all.yaml", &layers.map(|(name, path, spec)| kustomization(name, path, spec)));
    Some(project)
}

fn after(name: &str) -> Value {
    json!({"dependsOn": [{"name": name}]})
}

#[test]
fn kustomizations_give_the_order() {
    let project = need!(layered(json!({"wait": true}), after("controllers"), after("configs")));
    let run = verify(&project, "clusters/live", &["--strict"]).ok();
    assert_eq!(checks(&run), [""; 0], "{run}");
    assert_eq!([&row(&run, "operator")["result"], &row(&run, "shop")["result"]], ["passed", "passed"]);

    project.replace("configs/widget.yaml", "size: 1", "size: 11");
    let run = verify(&project, "clusters/live", &[]).exits(1);
    assert_eq!(verdicts(&run, "cr-invalid"), ["- error"]);
    assert_eq!(run.findings("cr-invalid")[0]["locations"][0], json!({"file": "configs/widget.yaml", "line": 6}));
}

#[test]
fn a_kustomization_is_ready_before_its_releases_unless_it_checks_them() {
    let project = need!(layered(json!({}), after("controllers"), after("configs")));
    let run = verify(&project, "clusters/live", &[]).ok();
    assert_eq!(verdicts(&run, "package-order"), ["- note", "shop warning"]);
    assert_eq!(run.findings("package-order")[1]["locations"][1]["file"], "apps/base/shop.yaml");

    let checked = json!({"healthChecks": [{"kind": "HelmRelease", "name": "operator", "namespace": "operator"}]});
    let project = need!(layered(checked, after("controllers"), after("configs")));
    assert_eq!(checks(&verify(&project, "clusters/live", &[])), [""; 0]);
}

#[test]
fn what_can_never_be_applied_is_an_error() {
    let project = need!(layered(json!({"wait": true}), after("controllers"), after("configs")));
    project.write("controllers/widget.yaml", WIDGET.replace("name: w", "name: early"));
    verify(&project, "clusters/live", &[])
        .exits(1)
        .says("Kustomization/controllers cannot be applied to a new cluster");

    let project = need!(layered(after("apps"), after("absent"), after("controllers")));
    let run = verify(&project, "clusters/live", &[]).exits(1).says("controllers -> apps -> controllers");
    assert_eq!(run.stdout.matches("waits for itself").count(), 1, "{run}");
    run.says("waits for flux-system/absent");
}

#[test]
fn the_top_of_a_repository_gives_each_bootstrapped_cluster() {
    let project = need!(layered(json!({"wait": true}), after("controllers"), after("configs")));
    project.write("clusters/test/all.yaml", project.read("clusters/live/all.yaml"));
    for cluster in ["clusters/live", "clusters/test"] {
        let source = json!({"metadata": {"namespace": "flux-system"}, "spec": {"url": URL, "ref": {"branch": "main"}}});
        let source = object("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", source);
        let sync = [source, kustomization("flux-system", cluster, json!({}))];
        write(&project, &format!("{cluster}/flux-system/gotk-sync.yaml"), &sync);
        project.write(&format!("{cluster}/flux-system/kustomization.yaml"), "resources: [gotk-sync.yaml]");
    }
    let run = verify(&project, ".", &["--strict"]).ok();
    let rows = run.json()["packages"].take();
    let rows: Vec<_> = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|it| [&it["cluster"], &it["name"]].map(|it| it.as_str().unwrap()).join(" "))
        .collect();
    assert_eq!(rows, ["clusters/live operator", "clusters/live shop", "clusters/test operator", "clusters/test shop"]);
    assert_eq!(checks(&run), [""; 0], "{run}");
}

#[test]
fn a_kustomization_patches_and_substitutes() {
    let project = need!(checkout());
    write_chart(&project, "charts/app", "app", &[("templates/t.yaml", TELLING)]);
    let values = json!({"a": "${size}", "b": "${absent:=x}-${key}", "c": "$${size}", "d": "-${absent:=}"});
    write(&project, "apps/app.yaml", &[release("app", "app", json!({"values": values}))]);
    let patch =
        json!({"target": {"kind": "HelmRelease"}, "patch": "- {op: add, path: /spec/releaseName, value: patched}"});
    let post_build = json!({"substitute": {"size": "3"}, "substituteFrom": [{"kind": "Secret", "name": "site"}]});
    let spec = json!({"targetNamespace": "moved", "patches": [patch], "postBuild": post_build});
    write(&project, "start.yaml", &[kustomization("apps", "apps", spec)]);
    let run = verify(&project, "start.yaml", &[]).ok();
    assert!(cause(&run, "app").contains("may come from the Secret flux-system/site"), "{run}");

    write(&project, "site.yaml", &[object("v1", "Secret", "site", json!({"stringData": {"key": "hunter2"}}))]);
    let run = verify(&project, "start.yaml", &["--existing=site.yaml"]).exits(1).never_says("hunter2");
    assert!(cause(&run, "app").contains(r#"<patched moved {"a":3,"b":"x-***","c":"${size}","d":"-"}>"#), "{run}");
}

#[test]
fn an_artifact_generator_copies_from_the_checkout() {
    let project = need!(layered(json!({}), json!({}), json!({})));
    let copy = json!([
        {"from": "@repo/apps/base/**", "to": "@artifact/base/"},
        {"from": "@repo/apps/live/", "to": "@artifact/"},
        {"from": "@repo/controllers/*.yaml", "to": "@artifact/extra/", "exclude": ["operator.*"]},
    ]);
    let sources = json!([{"alias": "repo", "kind": "GitRepository", "name": "flux-system"}]);
    let spec = json!({"sources": sources, "artifacts": [{"name": "apps", "copy": copy}]});
    let body = json!({"metadata": {"namespace": "flux-system"}, "spec": spec});
    let generator = object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "all", body);
    let from = json!({"sourceRef": {"kind": "ExternalArtifact", "name": "apps"}});
    write(&project, "start.yaml", &[kustomization("apps", "./live", from), generator]);
    let run = verify(&project, "start.yaml", &[]).ok();
    assert_eq!(row(&run, "shop")["result"], "passed");
    assert_eq!(run.findings("package-order")[0]["locations"][1]["file"], "apps/base/shop.yaml", "{run}");
}

#[test]
fn what_is_not_followed_says_so() {
    let project = need!(checkout());
    project.write("remote/kustomization.yaml", "resources: [https://git.example.com/other.git/base]");
    project.write("broken/kustomization.yaml", "resources: [absent.yaml]");
    let source = |name, spec| {
        object(
            "source.toolkit.fluxcd.io/v1",
            "GitRepository",
            name,
            json!({"metadata": {"namespace": "flux-system"}, "spec": spec}),
        )
    };
    let from = |name| json!({"sourceRef": {"kind": "GitRepository", "name": name}});
    let objects = [
        source("flux-system", json!({"url": URL})),
        source("other", json!({"url": "https://git.example.com/other.git"})),
        source("pinned", json!({"url": URL, "ref": {"tag": "v1"}})),
        kustomization("other", "broken", from("other")),
        kustomization("pinned", "broken", from("pinned")),
        kustomization("remote", "remote", json!({})),
        kustomization("broken", "broken", json!({})),
        kustomization("outside", "../home", json!({})),
    ];
    write(&project, "start.yaml", &objects);
    let run = verify(&project, "start.yaml", &[]).exits(1);
    assert_eq!(verdicts(&run, "package-unverified"), ["- error", "- error", "- warning", "- note", "- note"]);
    for text in ["absent.yaml", "the repository has no `../home`", "a remote resource", "not those of this checkout"] {
        assert!(cause(&run, "-").contains(text), "{text}: {run}");
    }
}

#[test]
fn bad_input_stops_the_run() {
    let project = need!(checkout());
    project.write("plain/widget.yaml", WIDGET);
    verify(&project, "plain", &[]).exits(2).says("holds no Flux HelmRelease and no Argo CD Application");
    for flag in ["--set=a=1", "--set-json=a=1"] {
        verify(&project, "plain", &[flag]).exits(2).says("is not a chart, so it takes no values");
    }
    project.write("plain/bad.yaml", "apiVersion: [");
    verify(&project, "plain", &[]).exits(2).says("plain/bad.yaml");
    verify(&project, "absent.yaml", &[]).exits(2).says("absent.yaml");
}
