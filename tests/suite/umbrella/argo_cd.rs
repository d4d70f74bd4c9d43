//! Argo CD Applications are packages, by Argo CD's rules.

use serde_json::json;

use super::fleet::{WIDGET, crd, object, row, verdicts, widget_crd, write_chart};
use super::repository::{TELLING, URL, application, cause, checkout, checks, verify, write};
use crate::support::git::GitRepo;

#[test]
fn helm_gets_the_name_namespace_and_values_of_the_application() {
    let project = need!(checkout());
    let files = [("templates/t.yaml", TELLING), ("own.yaml", "a: own\nb: own\nc: own\nd: own")];
    write_chart(&project, "charts/app", "app", &files);
    for (path, text) in [("env/1.yaml", "b: first"), ("env/2.yaml", "b: second\ne: 2"), ("note.txt", "x,y")] {
        project.write(path, text);
    }
    let helm = json!({
        "releaseName": "named",
        "valueFiles": ["own.yaml", "$values/env/*.yaml", "$values/env/1.yaml", "../../absent.yaml"],
        "ignoreMissingValueFiles": true,
        "values": "c: text\nz: text",
        "valuesObject": {"c": "object", "d": "object"},
        "parameters": [{"name": "d", "value": "$ARGOCD_APP_NAME,$$"}, {"name": "f", "value": "1", "forceString": true}],
        "fileParameters": [{"name": "g", "path": "/note.txt"}],
    });
    let plain = |name, file| application(name, json!([{"path": "charts/app", "helm": {"valueFiles": [file]}}]));
    let applications = [
        application("full", json!([{"path": "charts/app", "helm": helm}, {"ref": "values"}])),
        application("bare", json!([{"path": "charts/app"}])),
        plain("missing", "absent.yaml"),
        plain("outside", "../../../home/x.yaml"),
        plain("unreferred", "$values/x.yaml"),
        plain("plugin", "secrets://x.yaml"),
    ];
    write(&project, "apps.yaml", &applications);
    let run = verify(&project, "apps.yaml", &[]).exits(1).says("Argo CD will fail");
    for (name, expected) in [
        ("full", r#"<named full {"a":"own","b":"first","c":"object","d":"full,$","e":2,"f":"1","g":"x,y"}>"#),
        ("bare", "<bare bare {}>"),
        ("missing", "there is no file `absent.yaml`"),
        ("outside", "leaves its repository"),
        ("unreferred", "a source that the Application does not have"),
        ("plugin", "needs a Helm plugin"),
    ] {
        assert!(cause(&run, name).contains(expected), "{name}: {}", cause(&run, name));
    }
    assert_eq!(row(&run, "plugin")["result"], "not verified");
}

#[test]
fn a_pinned_revision_and_another_repository_are_fetched() {
    let project = need!(checkout());
    write_chart(&project, "../other/chart", "app", &[("templates/t.yaml", TELLING)]);
    project.write("../other/env/site.yaml", "a: tagged");
    let other = GitRepo::init(&project, "../other");
    other.release("v1.0.0");
    project.write("../other/env/site.yaml", "a: newest");
    other.release("v2.0.0");
    let source = |revision| json!({"repoURL": other.url(), "path": "chart", "targetRevision": revision, "helm": {"valueFiles": ["../env/site.yaml"]}});
    let lent = json!([
        {"repoURL": other.url(), "path": "chart", "helm": {"valueFiles": ["$site/env/site.yaml"]}},
        {"repoURL": other.url(), "targetRevision": "v1.0.0", "ref": "site"},
    ]);
    let applications = [
        application("range", json!([source("1.*")])),
        application("head", json!([source("HEAD")])),
        application("lent", lent),
    ];
    write(&project, "apps.yaml", &applications);
    let run = verify(&project, "apps.yaml", &[]).exits(1);
    for (name, expected) in [("range", "tagged"), ("head", "newest"), ("lent", "tagged")] {
        assert!(cause(&run, name).contains(expected), "{name}: {run}");
    }
}

#[test]
fn crds_follow_argo_cd_and_not_helm() {
    let project = need!(checkout());
    let large = crd("Widget", json!({"type": "integer", "description": "word ".repeat(60_000)}));
    let test = "apiVersion: v1\nkind: Pod\nmetadata: {name: t, annotations: {helm.sh/hook: test}}\nspec: {containers: [{name: t, image: a/test:1}]}";
    let files = [
        ("templates/c.yaml", &*large),
        ("templates/w.yaml", WIDGET),
        ("templates/t.yaml", test),
        ("crds/g.yaml", &crd("Gadget", json!({"type": "integer"}))),
    ];
    write_chart(&project, "charts/operator", "operator", &files);
    let mut operator = application("operator", json!([{"path": "charts/operator"}]));
    write(&project, "apps.yaml", std::slice::from_ref(&operator));
    let run = verify(&project, "apps.yaml", &[]).exits(1).says("ServerSideApply=true");
    assert_eq!(checks(&run), ["crd-too-large"]);
    assert_eq!([&row(&run, "operator")["crds"], &row(&run, "operator")["images"]], [&json!(2), &json!([])]);

    operator["spec"]["syncPolicy"] = json!({"syncOptions": ["ServerSideApply=true"]});
    operator["spec"]["sources"][0]["helm"] = json!({"skipCrds": true});
    write(&project, "apps.yaml", &[operator]);
    let run = verify(&project, "apps.yaml", &[]).ok();
    assert_eq!((checks(&run), &row(&run, "operator")["crds"]), (vec![], &json!(1)));
}

#[test]
fn sync_waves_and_sources_of_one_application_give_the_order() {
    let project = need!(checkout());
    write_chart(&project, "charts/operator", "operator", &[("crds/w.yaml", &widget_crd())]);
    write_chart(&project, "charts/shop", "shop", &[("templates/w.yaml", WIDGET)]);
    write(
        &project,
        "root.yaml",
        &[application("root", json!([{"path": "apps", "directory": {"exclude": "{x.yaml,old*}"}}]))],
    );
    write(
        &project,
        "apps/operator.yaml",
        &[application("operator", json!([{"path": "charts/operator"}, {"path": "charts/shop"}]))],
    );
    let mut shop = application("shop", json!([{"path": "charts/shop"}]));
    for unread in ["apps/old-shop.yaml", "apps/below/shop.yaml", "apps/shop.yaml"] {
        write(&project, unread, std::slice::from_ref(&shop));
    }
    let run =
        verify(&project, "root.yaml", &[]).ok().says("a higher `argocd.argoproj.io/sync-wave` than operator:operator");
    assert_eq!(checks(&run), ["package-order"]);
    assert_eq!(row(&run, "operator:shop")["result"], "passed");

    shop["metadata"]["annotations"] = json!({"argocd.argoproj.io/sync-wave": "1"});
    write(&project, "apps/shop.yaml", &[shop]);
    assert_eq!(checks(&verify(&project, "root.yaml", &[])), [""; 0]);

    project.write("apps/widget.yaml", WIDGET);
    verify(&project, "root.yaml", &[]).exits(1).says("Application/root cannot be applied to a new cluster");
    let remedy =
        "{argocd.argoproj.io/sync-wave: '1', argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true}";
    project.replace("apps/widget.yaml", "name: w", &format!("name: w\n  annotations: {remedy}"));
    assert_eq!(checks(&verify(&project, "root.yaml", &[])), [""; 0]);
}

#[test]
fn an_app_of_apps_may_be_a_chart_and_the_rest_is_listed() {
    let project = need!(checkout());
    write_chart(&project, "charts/app", "app", &[]);
    let template = format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {{{{ .Values.name }}}} }}\n\
         spec: {{source: {{repoURL: '{URL}', path: charts/app}}, destination: {{namespace: a}}}}"
    );
    write_chart(&project, "charts/apps", "apps", &[("templates/a.yaml", &template), ("values.yaml", "name: own")]);
    let objects = [
        application("root", json!([{"path": "charts/apps", "helm": {"valuesObject": {"name": "given"}}}])),
        application("plugin", json!([{"path": "charts/app", "plugin": {}}])),
        application(
            "other",
            json!([{"repoURL": "https://git.example.com/other.git", "path": "charts", "kustomize": {}}]),
        ),
        object("argoproj.io/v1alpha1", "ApplicationSet", "many", json!({"spec": {}})),
    ];
    write(&project, "root.yaml", &objects);
    let run = verify(&project, ".", &[]).ok().says("what this ApplicationSet installs is not verified");
    assert_eq!(verdicts(&run, "package-unverified"), ["- note"; 3]);
    assert_eq!(run.json()["packages"].as_array().unwrap().len(), 1, "{run}");
    assert_eq!(row(&run, "given")["result"], "passed");
    assert_eq!(row(&verify(&project, "charts/apps", &[]).ok(), "own")["result"], "passed");

    project.run(&["verify", "charts/apps"]).ok().says("1 Application, whose charts were not looked at");
    project.run(&["verify", "--manifests=root.yaml"]).ok().says("3 Applications, 1 ApplicationSet, whose charts");
}
