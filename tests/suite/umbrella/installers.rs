//! What each controller prunes, forces and takes for a hook. The rules are those of their source code.

use serde_json::{Value, json};

use super::fleet::{WIDGET, object, widget_crd, write_chart};
use super::repository::{application, checkout, kustomization, release, write};
use crate::support::git::GitRepo;
use crate::support::{Project, Run};

const OPTIONS: &str = "argocd.argoproj.io/sync-options";
const KEEP: (&str, &str) = ("helm.sh/resource-policy", "keep");
const NO_MARK: (&str, &str) = ("example.com/mark", "none");
const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

fn claim(name: &str, (key, value): (&str, &str), class: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": {"requests": {"storage": "1Gi"}}});
    object(
        "v1",
        "PersistentVolumeClaim",
        name,
        json!({"metadata": {"namespace": "db", "annotations": {key: value}}, "spec": spec}),
    )
}

fn job(name: &str, (key, value): (&str, &str), tag: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": format!("example.com/a:{tag}")}]});
    let metadata = json!({"namespace": "db", "annotations": {key: value}});
    object("batch/v1", "Job", name, json!({"metadata": metadata, "spec": {"template": {"spec": pod}}}))
}

fn chart(project: &Project, name: &str, objects: &[Value]) {
    write_chart(project, &format!("charts/{name}"), name, &[]);
    write(project, &format!("charts/{name}/templates/all.yaml"), objects);
}

fn pruning(name: &str, charts: &[&str]) -> Value {
    let mut application = application(name, charts.iter().map(|it| json!({"path": format!("charts/{it}")})).collect());
    application["spec"]["syncPolicy"] = json!({"automated": {"prune": true}});
    application
}

fn commit(project: &Project) {
    GitRepo::init(project, "").release("v1");
}

fn diff(project: &Project) -> Run {
    project.run(&["diff", "root.yaml", "--umbrella", "--base=HEAD", "--offline", "--format=json"])
}

/// `severity check name` for each error and warning, sorted.
fn faults(run: &Run) -> Vec<String> {
    let findings = run.json()["findings"].take();
    let line = |it: &Value| {
        let [severity, check, object] = ["severity", "check", "object"].map(|key| it[key].as_str().unwrap());
        format!("{severity} {check} {}", object.split_once('/').unwrap().1)
    };
    let mut lines: Vec<_> =
        findings.as_array().unwrap().iter().filter(|it| it["severity"] != "note").map(line).collect();
    lines.sort();
    lines
}

#[test]
fn argo_cd_prunes_all_but_crds_and_what_says_prune_false() {
    let project = need!(checkout());
    let marks = [
        ("kept", KEEP),
        ("plain", NO_MARK),
        ("spared", (OPTIONS, "Prune=false")),
        ("undeleted", (OPTIONS, "Delete=false")),
    ];
    chart(&project, "db", &marks.map(|(name, mark)| claim(name, mark, "a")));
    project.write("charts/db/templates/crd.yaml", widget_crd());
    write(&project, "root.yaml", &[pruning("db", &["db"])]);
    commit(&project);
    chart(&project, "db", &[]);
    project.write("charts/db/templates/crd.yaml", "");
    project.write("charts/db/crds/crd.yaml", widget_crd());
    let lost = ["kept", "plain", "undeleted"];
    let run = diff(&project).says("sync-options: Prune=false").never_says("helm upgrade");
    assert_eq!(faults(&run), lost.map(|name| format!("error upgrade-deletes {name}")));

    write(&project, "root.yaml", &[application("db", json!([{"path": "charts/db"}]))]);
    assert_eq!(faults(&diff(&project)), lost.map(|name| format!("warning upgrade-deletes {name}")));
    project.write("charts/db/crds/crd.yaml", "");
    diff(&project).says("existing clusters keep it").never_says("deletes it with all");
}

#[test]
fn a_removed_application_deletes_only_with_a_finalizer_and_a_removed_source_always() {
    let project = need!(checkout());
    let marks = [("kept", KEEP), ("unpruned", (OPTIONS, "Prune=false")), ("undeleted", (OPTIONS, "Delete=false"))];
    chart(&project, "db", &marks.map(|(name, mark)| claim(name, mark, "a")));
    chart(&project, "other", &[]);
    let mut finalized = pruning("finalized", &["db"]);
    finalized["metadata"]["finalizers"] = json!([FINALIZER]);
    write(&project, "root.yaml", &[finalized, pruning("orphaned", &["db"]), pruning("both", &["db", "other"])]);
    commit(&project);
    write(&project, "root.yaml", &[pruning("both", &["other"])]);
    let run = diff(&project);
    assert_eq!(faults(&run), ["error package-removed both", "error package-removed finalized"]);
    let losses: Vec<Value> =
        run.findings("package-removed").iter().map(|it| it["details"][0]["text"].clone()).collect();
    assert_eq!(losses[0], "PersistentVolumeClaim/kept, PersistentVolumeClaim/undeleted, with all that they hold");
    assert_eq!(losses[1], "PersistentVolumeClaim/unpruned, with all that they hold");
}

#[test]
fn argo_cd_makes_hooks_and_forced_objects_anew() {
    let project = need!(checkout());
    let (forced, hook) = ((OPTIONS, "Force=true,Replace=true"), ("argocd.argoproj.io/hook", "PreSync"));
    let objects = |new: &str| {
        let jobs = [job("forced", forced, new), job("hook", hook, new), job("plain", NO_MARK, new)];
        [&jobs[..], &[claim("data", forced, new), claim("unchanged", forced, "a")]].concat()
    };
    chart(&project, "db", &objects("a"));
    write(&project, "root.yaml", &[pruning("db", &["db"])]);
    commit(&project);
    chart(&project, "db", &objects("b"));
    assert_eq!(faults(&diff(&project)), ["error upgrade-deletes data", "error upgrade-immutable plain"]);
}

#[test]
fn deployed_by_gives_the_findings_of_that_controller() {
    let project = need!(checkout());
    let early = WIDGET.replace("  name: w\n", "  name: w\n  annotations: {helm.sh/hook: pre-install}\n");
    write(&project, "argocd.yaml", &[pruning("db", &["db"])]);
    write(&project, "flux.yaml", &[kustomization("apps", "apps", json!({}))]);
    write(&project, "apps/db.yaml", &[release("db", "db", json!({}))]);
    for (place, widget, under_argo_cd, under_flux) in [
        ("templates", WIDGET, &[][..], Some("error crd-race w")),
        ("crds", WIDGET, &[], Some("warning crd-no-upgrade-path widgets.example.com")),
        (
            "crds",
            &early,
            &["error crd-race w", "warning upgrade-deletes w"],
            Some("warning crd-no-upgrade-path widgets.example.com"),
        ),
    ] {
        let _ = std::fs::remove_dir_all(project.path("charts"));
        write_chart(
            &project,
            "charts/db",
            "db",
            &[(&format!("{place}/c.yaml"), &widget_crd()), ("templates/w.yaml", widget)],
        );
        for (controller, expected) in [("argocd", under_argo_cd), ("flux", under_flux.as_slice())] {
            project.write("team.yaml", format!("deployedBy: {controller}"));
            let alone = project.run(&["verify", "charts/db", "--settings=team.yaml", "--format=json"]);
            let umbrella =
                project.run(&["verify", &format!("{controller}.yaml"), "--umbrella", "--offline", "--format=json"]);
            assert_eq!(faults(&alone), expected, "{alone}");
            assert_eq!(faults(&umbrella), faults(&alone), "{umbrella}");
        }
    }
}

#[test]
fn a_kustomization_prunes_and_forces_by_its_own_marks() {
    let project = need!(checkout());
    let (disabled, force) =
        (("kustomize.toolkit.fluxcd.io/prune", "disabled"), ("kustomize.toolkit.fluxcd.io/force", "enabled"));
    let changing = |new: &str| [job("forced", force, new), job("plain", NO_MARK, new), claim("changed", NO_MARK, new)];
    write(&project, "a/claims.yaml", &[claim("kept", KEEP, "a"), claim("spared", disabled, "a")]);
    write(&project, "b/all.yaml", &changing("a"));
    let root = |spec: Value| {
        write(&project, "root.yaml", &[kustomization("a", "a", spec.clone()), kustomization("b", "b", spec)])
    };
    root(json!({"prune": false}));
    commit(&project);
    write(&project, "a/claims.yaml", &[]);
    write(&project, "b/all.yaml", &changing("b"));
    assert_eq!(faults(&diff(&project)), ["error upgrade-immutable changed", "error upgrade-immutable plain"]);
    root(json!({"prune": true, "force": true}));
    assert_eq!(faults(&diff(&project)), ["error upgrade-deletes changed", "error upgrade-deletes kept"]);
}

#[test]
fn a_release_goes_with_its_kustomization_unless_something_orphans_it() {
    let project = need!(checkout());
    chart(&project, "db", &[claim("data", NO_MARK, "a")]);
    let mut root = Vec::new();
    for (name, settings, of_release) in [
        ("deleted", json!({"prune": false, "deletionPolicy": "Delete"}), json!({})),
        ("mirrored", json!({"prune": true}), json!({})),
        ("orphaned", json!({"prune": true, "deletionPolicy": "Orphan"}), json!({})),
        ("unpruned", json!({"prune": false}), json!({})),
        ("paused", json!({"prune": true, "suspend": true}), json!({})),
        ("suspended", json!({"prune": true}), json!({"suspend": true})),
        ("turned-on", json!({"prune": false}), json!({})),
    ] {
        write(&project, &format!("{name}/release.yaml"), &[release(name, "db", of_release)]);
        root.push(kustomization(name, name, settings));
    }
    write(&project, "root.yaml", &root);
    commit(&project);
    write(&project, "turned-on/release.yaml", &[]);
    write(&project, "root.yaml", &[kustomization("turned-on", "turned-on", json!({"prune": true}))]);
    let run = diff(&project);
    assert_eq!(faults(&run), ["deleted", "mirrored", "turned-on"].map(|name| format!("error package-removed {name}")));
    assert_eq!(run.findings("package-removed").len(), 7);
}

#[test]
fn a_renamed_kustomization_deletes_what_it_applied_if_it_prunes() {
    let project = need!(checkout());
    chart(&project, "db", &[claim("data", NO_MARK, "a")]);
    write(&project, "a/release.yaml", &[release("a", "db", json!({}))]);
    write(&project, "b/release.yaml", &[release("b", "db", json!({}))]);
    let root = |suffix: &str| {
        let named =
            |path: &str, prunes: bool| kustomization(&format!("{path}{suffix}"), path, json!({"prune": prunes}));
        write(&project, "root.yaml", &[named("a", true), named("b", false)]);
    };
    root("");
    commit(&project);
    root("-renamed");
    assert_eq!(faults(&diff(&project).says("HelmRelease/a")), ["error package-renamed a"]);
}

#[test]
fn flux_renders_the_new_side_as_an_upgrade_and_argo_cd_does_not() {
    let project = need!(checkout());
    let at_install = |tag: &str| {
        let template = format!("{{{{ if .Release.IsInstall }}}}\n{:#}\n{{{{ end }}}}", job("init", NO_MARK, tag));
        write_chart(&project, "charts/db", "db", &[("templates/job.yaml", &template)]);
    };
    at_install("1");
    write(&project, "apps/db.yaml", &[release("by-flux", "db", json!({}))]);
    write(&project, "root.yaml", &[kustomization("apps", "apps", json!({})), pruning("by-argo-cd", &["db"])]);
    commit(&project);
    at_install("2");
    assert_eq!(super::fleet::verdicts(&diff(&project), "upgrade-immutable"), ["by-argo-cd error"]);
}
