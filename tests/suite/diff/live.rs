//! `preflight` on a release's other objects, and what Helm then does.

use super::upgrades::{case, chart, object, verdicts};
use super::upstream::crd;
use crate::support::control_plane::ControlPlane;
use crate::support::{Project, Run, tools};

/// The commands that a report says to run before the upgrade, each with its object.
pub fn advice(run: &Run) -> Vec<(String, String)> {
    let mut commands = Vec::new();
    for finding in run.json()["findings"].as_array().unwrap() {
        let own = finding["details"].as_array().unwrap().iter().filter(|detail| detail["label"] == "run");
        commands
            .extend(own.map(|it| (finding["object"].as_str().unwrap().into(), it["text"].as_str().unwrap().into())));
    }
    commands
}

struct Release {
    project: Project,
    namespace: &'static str,
}

impl Release {
    fn helm(&self, chart: &str, more: &[&str]) -> Run {
        self.project.exec(
            "helm4",
            &[&["upgrade", "--install", "kiln", chart, "--create-namespace", "-n", self.namespace], more].concat(),
        )
    }

    fn preflight(&self, chart: &str) -> Run {
        self.project.run(&["preflight", chart, "-n", self.namespace, "--format=json"])
    }
}

fn release(plane: &ControlPlane, namespace: &'static str) -> Option<Release> {
    Some(Release { project: plane.project().helm(&tools::program("helm4")?), namespace })
}

#[test]
fn preflight_predicts_the_upgrade_and_its_advice_clears_the_way() {
    let plane = need!(ControlPlane::shared());
    for (name, expected, helm_fails) in [
        ("upgrade-selector", "upgrade-immutable Deployment/kiln", true),
        ("upgrade-job-template", "upgrade-immutable Job/kiln-setup", true),
        ("upgrade-hook-to-object", "upgrade-ownership ConfigMap/kiln-settings", true),
        ("upgrade-claim-renamed", "upgrade-deletes PersistentVolumeClaim/kiln", false),
    ] {
        let (release, new) = (need!(release(&plane, name)), case(&format!("{name}/new")));
        release.preflight(&new).ok();
        release.helm(&case(&format!("{name}/old")), &[]).ok();
        let run = release.preflight(&new).exits(1);
        assert_eq!(verdicts(&run), [format!("error {expected}")]);
        if helm_fails {
            release.helm(&new, &[]).exits(1);
        }
        advice(&run).iter().for_each(|(_, command)| drop(release.project.exec("bash", &["-c", command]).ok()));
        assert_eq!(verdicts(&release.preflight(&new).ok()), [""; 0]);
        release.helm(&new, &[]).ok();
    }
    let claim = plane.get(&["pvc", "kiln", "-n=upgrade-claim-renamed"]);
    assert!(claim["metadata"].is_object() && claim["metadata"]["deletionTimestamp"].is_null(), "{claim}");
}

#[test]
fn a_kept_object_that_becomes_an_upgrade_hook_is_replaced() {
    let plane = need!(ControlPlane::shared());
    let release = need!(release(&plane, "kept-to-hook"));
    for (folder, hook) in [("old", ""), ("new", "helm.sh/hook: pre-upgrade,")] {
        chart(
            &release.project,
            folder,
            &[("a.yaml", &object("v1/Secret", "a", &format!("{hook} helm.sh/resource-policy: keep"), ""))],
        );
    }
    let uid = || plane.get(&["secret", "a", "-n=kept-to-hook"])["metadata"]["uid"].clone();
    release.helm("old", &[]).ok();
    let before = uid();
    assert_eq!(verdicts(&release.preflight("new")), ["error upgrade-deletes Secret/a"]);
    release.helm("new", &[]).ok();
    assert_ne!(uid(), before);
}

#[test]
fn the_live_releases_values_and_apis_count() {
    let plane = need!(ControlPlane::shared());
    let release = need!(release(&plane, "live-values"));
    let only_if =
        |condition: &str, name| format!("{{{{ if {condition} }}}}\n{}{{{{ end }}}}", object("v1/Secret", name, "", ""));
    let (by_value, by_api) = (only_if(".Values.a", "a"), only_if(".Capabilities.APIVersions.Has \"v1/Secret\"", "b"));
    chart(&release.project, "chart", &[("a.yaml", &by_value), ("b.yaml", &by_api)]);
    release.helm("chart", &["--set=a=true"]).ok();
    assert_eq!(verdicts(&release.preflight("chart").ok()), [""; 0]);

    let kptfile =
        "apiVersion: crdpack/v1\nkind: Package\nupstream: {path: a}\nprofiles: {lean: {values: {a: false}}}\n";
    release.project.write("kptfile", kptfile);
    let run = release.project.run(&["preflight", "--profile=lean", "-n=live-values", "--format=json"]).exits(1);
    assert_eq!(verdicts(&run), ["error upgrade-deletes Secret/a"]);
}

#[test]
fn a_stale_crd_and_a_rule_on_the_old_value_stop_helm_as_predicted() {
    let plane = need!(ControlPlane::shared());
    let release = need!(release(&plane, "stale-crd"));
    let fixed = "x-kubernetes-validations: [{rule: self == oldSelf}]";
    let write = |folder, more: &str, spec: &str| {
        let fields = format!(
            "enum: [a, b], {fixed}}}\n                tags: {{type: array, maxItems: 9, items: {{type: integer}}, x-kubernetes-list-type: set, {fixed}}}\n                {more}"
        );
        let crd = crd("a").replace("enum: [a]}", &fields).replace("example.com", "stale.example.com");
        let widget = object("stale.example.com/v1/Widget", "a", "", &format!("spec: {{{spec}}}"));
        chart(&release.project, folder, &[("crds/a.yaml", &crd), ("a.yaml", &widget)]);
    };
    write("old", "", "size: a, tags: [1, 2]");
    write("resized", "", "size: b, tags: [1, 2]");
    write("new", "colour: {type: string}", "size: a, tags: [2, 1], colour: red");
    release.helm("old", &[]).ok();
    for (folder, check) in [("resized", "upgrade-immutable"), ("new", "upgrade-stale-crd")] {
        let expected = format!("error {check} Widget/a");
        assert_eq!(verdicts(&release.project.run(&["diff", "old", folder, "--format=json"])), [expected.as_str()]);
        assert!(verdicts(&release.preflight(folder)).contains(&expected));
        release.helm(folder, &[]).exits(1);
    }
    release.project.run(&["apply", "new", "-n=stale-crd"]).ok();
    release.preflight("new").ok();
    crate::support::control_plane::eventually("the upgrade works", || release.helm("new", &[]).code == Some(0));
}
