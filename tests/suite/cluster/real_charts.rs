//! The lifecycle on published charts.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use serde_json::{Value, json};

use super::scenario::{RELEASE, Scenario, under_both_helms};
use super::upstream::kind;
use crate::packaging::formats::{write_first_format, write_second_format};
use crate::support::control_plane::ControlPlane;
use crate::support::corpus::{Corpus, sample};
use crate::support::{tools, yaml_documents};

/// Helm 3 or 4 by the commit, or both for the whole corpus. A published chart's API groups are fixed, so each story
/// has an API server of its own.
fn under_a_rotating_helm(story: impl Fn(&Scenario, &Corpus)) {
    let (corpus, helms) = (
        need!(Corpus::with(&[
            "charts/cert-manager",
            "charts/external-secrets",
            "charts/metallb",
            "charts/kyverno",
            "charts/secrets-store",
            "charts/vault",
            "charts/base",
            "trees/bigbang-eck",
            "crds/provider-aws"
        ])),
        need!(tools::helms()),
    );
    for (helm, major) in sample(helms.into_iter().zip([3, 4]), 2) {
        println!("under Helm {major}");
        story(&Scenario::new(Arc::new(need!(ControlPlane::start())), helm, major, "real"), &corpus);
    }
}

fn workloads(it: &Scenario) -> BTreeMap<String, Value> {
    let listed = it.plane.get(&["deployments,services", "-n", &it.namespace]);
    let identity = |object: &Value| {
        let name = format!("{}/{}", object["kind"], object["metadata"]["name"]);
        (name, json!([object["metadata"]["uid"], object["spec"]["selector"]]))
    };
    listed["items"].as_array().unwrap().iter().map(identity).collect()
}

fn live_crds(it: &Scenario) -> usize {
    it.plane.kubectl(&["get", "crd", "--no-headers"]).ok().stdout.lines().count()
}

/// Compares the size in `verify`'s finding with the Secret of the release's first revision.
fn size_is_estimated_within_5_percent(it: &Scenario, chart: &str) {
    let secret = it.plane.get(&["secret", &format!("sh.helm.release.v1.{RELEASE}.v1"), "-n", &it.namespace]);
    let real =
        base64::engine::general_purpose::STANDARD.decode(secret["data"]["release"].as_str().unwrap()).unwrap().len();
    let findings = it.crdpack("verify", chart, &["--name", RELEASE]).findings("release-too-large");
    let words = findings.iter().flat_map(|finding| finding["message"].as_str().unwrap().split(' '));
    let estimate = words.filter_map(|word| word.parse::<usize>().ok()).max();
    println!("the Secret of {chart} is {real} bytes, estimated at {estimate:?}");
    match estimate {
        Some(estimate) => assert!(estimate.abs_diff(real) * 20 <= real, "estimated {estimate}, stored {real}"),
        None => assert!(real * 100 < (1 << 20) * 95, "no warning about {real} bytes"),
    }
}

#[test]
fn external_secrets_moves_over_with_its_data() {
    under_a_rotating_helm(|it, corpus| {
        let (old, new) = (corpus.chart("external-secrets-0.20.4"), corpus.chart("external-secrets-1.3.1"));
        // No pod runs to answer the admission webhooks, and this kind has none.
        let password = json!({
            "apiVersion": "generators.external-secrets.io/v1alpha1", "kind": "Password",
            "metadata": {"name": "mine"}, "spec": {"length": 20},
        });
        it.install(&old, &[]).ok();
        let (data, before) = (it.create_object("passwords", &password), workloads(it));
        let chart = it.package(&new, &[]);

        it.crdpack("preflight", &chart, &["--strict"]).ok().says("crd-differs");
        it.upgrade(&chart, &[]).ok();
        data.survives("the move");
        assert_eq!(workloads(it), before);
        assert!(before.len() >= 4, "{before:?}");
        let upstream = it.helm(&["template", RELEASE, &new]).ok().stdout;
        let crds = yaml_documents(&upstream).into_iter().filter(|object| object["kind"] == "CustomResourceDefinition");
        let wanted: BTreeMap<String, Value> = crds.map(name_and_versions).collect();
        let live = it.plane.get(&["crd"])["items"].as_array().unwrap().iter().cloned().map(name_and_versions).collect();
        assert!(wanted == live && wanted.len() == 23, "the live CRDs are not those of 1.3.1");

        it.upgrade(&chart, &["--set=replicaCount=2"]).ok();
        it.upgrade(&chart, &["--cleanup-on-fail", "--set=webhook.port=0"]).exits(1);
        it.helm(&["rollback", RELEASE, "2"]).ok();
        it.helm(&["uninstall", RELEASE]).ok();
        it.install(&chart, &[]).ok();
        data.survives("an upgrade, a failed one, a rollback, an uninstall and a reinstall");
        assert_eq!(live_crds(it), 23);

        // The control: back to upstream's own chart, then the same move to a package that has no keeper.
        it.upgrade(&old, &["--reset-values"]).ok();
        data.survives("the move back");
        it.edit_kptfile(&chart, "keeper: true", "keeper: false").ok();
        it.crdpack("preflight", &chart, &[]).exits(1).says("its 1 object");
        it.upgrade(&chart, &[]).ok();
        data.is_lost();
    });
}

#[test]
fn live_releases_move_with_their_own_values_and_name_and_no_pod_changes() {
    under_a_rotating_helm(|it, corpus| {
        for (release, values) in [
            ("cert-manager-v1.19.1", "installCRDs: true\nreplicaCount: 2\n"),
            ("metallb-0.16.1", "controller: {logLevel: debug}\n"),
            ("external-secrets-1.3.1", "podLabels: {team: platform}\ncrds: {conversion: {enabled: true}}\n"),
        ] {
            let (upstream, name) = (corpus.chart(release), format!("my-{}", &release[..4]));
            it.project.write("values.yaml", values);
            it.project.write(&format!("{release}/.keep"), "");
            it.project.run(&["-C", release, "init", &upstream]).ok();
            let state = || {
                let listed = it.plane.get(&["deployments,daemonsets,crds", "-n", &it.namespace]);
                let spec = |object: &Value| (object["metadata"]["name"].to_string(), object["spec"].clone());
                listed["items"].as_array().unwrap().iter().map(spec).collect::<BTreeMap<_, _>>()
            };
            it.helm(&["install", &name, &upstream, "-f=values.yaml", "--no-hooks"]).ok();
            let (before, crds) = (state(), live_crds(it));
            it.helm(&["upgrade", &name, &format!("{release}/chart"), "-f=values.yaml", "--no-hooks"]).ok();
            let after = state();
            let changed: Vec<_> =
                before.keys().chain(after.keys()).filter(|it| before.get(*it) != after.get(*it)).collect();
            assert!(changed.is_empty(), "{release} changed {changed:?}");
            it.helm(&["uninstall", &name, "--no-hooks"]).ok();
            assert!(live_crds(it) == crds && before.len() > crds, "{release}");
        }
    });
}

/// Flux's name for Big Bang's release is `<targetNamespace>-<name>`, which is not the one that `init` guesses.
#[test]
fn big_bangs_eck_operator_takes_a_changed_crd_through_fluxs_steps() {
    const NAME: &str = "eck-operator-eck-operator";
    under_a_rotating_helm(|it, corpus| {
        let crdpack = |args: &[&str]| it.project.run(&[&["-C", "eck", "--offline"], args].concat()).ok();
        std::fs::create_dir(it.project.path("eck")).unwrap();
        corpus.unpack("trees/bigbang-eck-operator-3.3.1-bb.0", &it.project.path("eck"));
        crdpack(&["init"]);
        crdpack(&["sync"]);
        assert_eq!(it.project.yaml("eck/kptfile")["release"]["name"], "eck-operator");
        it.helm(&["install", NAME, "eck/chart"]).ok();
        let agent =
            json!({"apiVersion": "agent.k8s.elastic.co/v1alpha1", "kind": "Agent", "metadata": {"name": "mine"}});
        let data = it.create_object("agents", &agent);

        it.project.exec("tar", &["xzf", "eck/chart/charts/eck-operator-3.3.1.tgz"]).ok();
        let (template, next) =
            ("eck-operator/charts/eck-operator-crds/templates/all-crds.yaml", "              fleetServerEnabled:\n");
        it.project.replace(template, next, &format!("              colour: {{type: string}}\n{next}"));
        it.project.exec("helm", &["package", "eck-operator", "--version=3.3.2", "-d", "repository"]).ok();
        it.project.exec("helm", &["repo", "index", "repository"]).ok();
        it.project.replace("eck/kptfile", "https://helm.elastic.co", "../repository");
        crdpack(&["bump", "3.3.2"]);

        // Flux's default CRD policy creates only what is missing, which is nothing, or overwrites by server-side apply.
        if it.is_helm4 {
            let apply = ["apply", "--server-side", "--force-conflicts", "--field-manager=helm-controller", "-f"];
            it.plane.kubectl(&[&apply[..], &[it.project.path("eck/chart/crds").to_str().unwrap()]].concat()).ok();
        }
        it.flux_upgrade(NAME, "eck/chart", &[]).ok();
        let live = it.plane.get(&["crd", "agents.agent.k8s.elastic.co"]);
        assert!(live["spec"].to_string().contains("\"colour\""));
        let owner = if it.is_helm4 { "eck-operator" } else { NAME };
        assert_eq!(live["metadata"]["annotations"]["meta.helm.sh/release-name"], owner, "only a change takes it over");
        data.survives("the upgrade");
    });
}

#[test]
fn a_release_with_either_old_keeper_upgrades_to_the_synced_package_with_no_flag() {
    let (helms, plane) = (need!(tools::helms()), need!(ControlPlane::start()));
    let releases = [("widgets", "widgets"), ("another", "elsewhere")];
    for (helm, (name, namespace)) in sample(&helms, 2).flat_map(|helm| releases.map(|release| (helm, release))) {
        for format in ["first", "wrap", "fork"] {
            let project = plane.project().helm(helm);
            let helm = |args: &[&str]| project.exec(helm, &[args, &["-n", namespace]].concat());
            match format {
                "first" => write_first_format(&project, "package"),
                layout => write_second_format(&project, "package", layout),
            }
            helm(&["install", name, "package/chart", "--create-namespace"]).ok();
            let crd = || plane.get(&["crd", "widgets.example.com"]);
            let installed = crd();
            project.run(&["-C", "package", "sync"]).ok();
            plane.kubectl_with(&["apply"], &kind("Stranger").yaml("example.com")).ok();
            let upgrade = helm(&["upgrade", name, "package/chart"]);
            // Under another name, an old package's webhook points at nothing. Mending that is a change to the CRD.
            if installed["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["namespace"] == "widgets"
                && name != "widgets"
            {
                upgrade.exits(1).says("invalid ownership metadata");
                helm(&["upgrade", name, "package/chart", "--take-ownership"]).ok();
                assert_eq!(crd()["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["namespace"], namespace);
            } else {
                upgrade.ok();
            }
            helm(&["upgrade", name, "package/chart"]).ok();
            helm(&["uninstall", name]).ok();
            assert!(
                installed["metadata"]["uid"].is_string() && crd()["metadata"]["uid"] == installed["metadata"]["uid"]
            );
            plane.kubectl(&["delete", "crd", "--all"]).ok();
        }
    }
}

fn name_and_versions(mut crd: Value) -> (String, Value) {
    (crd["metadata"]["name"].to_string(), crd["spec"]["versions"].take())
}

#[test]
fn the_largest_sets_install_from_what_init_chose() {
    under_a_rotating_helm(|it, corpus| {
        let chart = it.package(&corpus.chart("kyverno-3.7.0"), &[]);
        assert_eq!(it.project.yaml(&chart.replace("/chart", "/kptfile"))["crds"]["location"], "subchart");
        it.install(&chart, &["--no-hooks"]).ok();
        let kyverno = live_crds(it);
        assert!(kyverno >= 22, "{kyverno}");
        size_is_estimated_within_5_percent(it, &chart);
        it.helm(&["uninstall", RELEASE, "--no-hooks"]).ok();

        it.project.write("provider-aws/Chart.yaml", "apiVersion: v2\nname: provider-aws\nversion: 1.0.0\n");
        corpus.unpack("crds/provider-aws-package-crds", &it.project.path(""));
        std::fs::rename(it.project.path("package/crds"), it.project.path("provider-aws/crds")).unwrap();
        let chart = it.package("provider-aws", &["--layout=fork"]);
        it.install(&chart, &[]).ok();
        assert_eq!(live_crds(it), kyverno + 200);
        size_is_estimated_within_5_percent(it, &chart);
    });
}

/// Files are stored in base64, which compresses quite unlike the manifest that fills the releases above.
#[test]
fn a_release_that_is_mostly_files_is_estimated_as_well() {
    let corpus = need!(Corpus::with(&["crds/provider-aws"]));
    under_both_helms("files", |it| {
        let chart = it.package_of(&[kind("Widget")], &[]);
        corpus.unpack("crds/provider-aws-package-crds", &it.project.path(""));
        let mut room = 3_750_000_usize;
        for (name, bytes) in it.project.snapshot("package/crds") {
            let Some(left) = room.checked_sub(bytes.len()) else { break };
            it.project.write(&format!("{chart}/files/{name}"), bytes);
            room = left;
        }
        it.install(&chart, &[]).ok();
        it.crdpack("verify", &chart, &[]).says("release-too-large");
        size_is_estimated_within_5_percent(it, &chart);
    });
}

#[test]
fn charts_with_their_own_crds_folder_install_bump_and_upgrade() {
    under_a_rotating_helm(|it, corpus| {
        let mut crds_changed = false;
        for (name, old, new) in
            [("secrets-store-csi-driver", "1.5.6", "1.6.0"), ("vault-secrets-operator", "0.10.0", "1.0.0")]
        {
            let chart = it.package(&corpus.chart(&format!("{name}-{old}")), &[]);
            let folder = chart.trim_end_matches("/chart");
            // No pod runs, so a hook would never finish.
            it.install(&chart, &["--no-hooks"]).ok();
            let before = it.project.yaml(&format!("{folder}/kptfile.lock"))["crds"].take();
            it.project.run(&["-C", folder, "bump", new, "--allow-breaking"]).ok();
            it.upgrade(&chart, &["--no-hooks"]).ok();

            let after = it.project.yaml(&format!("{folder}/kptfile.lock"))["crds"].take();
            crds_changed |= before != after;
            for crd in after.as_object().unwrap().keys() {
                let wanted = it.project.yaml(&format!("{chart}/crds/{crd}.yaml"));
                assert!(it.plane.get(&["crd", crd])["spec"]["versions"] == wanted["spec"]["versions"], "{crd}");
            }
            it.helm(&["uninstall", RELEASE, "--no-hooks"]).ok();
        }
        assert!(crds_changed);
    });
}

#[test]
fn istios_objects_survive_an_uninstall() {
    under_a_rotating_helm(|it, corpus| {
        let chart =
            it.package(&corpus.chart("base-1.28.3"), &["--set", &format!("global.istioNamespace={}", it.namespace)]);
        it.install(&chart, &[]).ok();
        let entry = json!({"apiVersion": "networking.istio.io/v1", "kind": "ServiceEntry", "metadata": {"name": "mine"}, "spec": {"hosts": ["example.com"]}});
        let data = it.create_object("serviceentries", &entry);
        it.helm(&["uninstall", RELEASE]).ok();
        data.survives("the uninstall");
    });
}
