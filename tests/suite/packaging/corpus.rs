//! The main job on every real chart, under both Helms.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::{crd_files, crd_names, rendered};
use crate::support::corpus::{Corpus, CorpusChart, sample, set_flags};
use crate::support::{Project, tools};

const RELEASE: [&str; 4] = ["--name", "demo", "-n", "demo"];

#[test]
fn extract_gives_each_crd_as_helm_renders_it() {
    let (corpus, helms) = (need!(Corpus::with(&["charts/"])), need!(tools::helms()));
    for chart in sample(corpus.charts(), 4) {
        let (path, values) =
            (chart.path.to_str().unwrap(), set_flags(chart.set_required.iter().chain(&chart.set_all_crds)));
        let [three, four] = helms.each_ref().map(|helm| {
            let project = Project::new().helm(helm);
            project.run(&[&["extract", path, "--out", "out"], &RELEASE[..], &values].concat()).ok();
            assert_eq!(
                BTreeSet::from_iter(crd_files(&project, "out")),
                BTreeSet::from_iter(chart.crds.clone()),
                "{path}"
            );
            for mut crd in rendered(&project, helm, path, &values)
                .into_iter()
                .filter(|object| object["kind"] == "CustomResourceDefinition")
            {
                if let Some(Value::Object(client)) = crd.pointer_mut("/spec/conversion/webhook/clientConfig") {
                    client.retain(|key, value| {
                        key != "caBundle" || !value.as_str().unwrap_or_default().starts_with("Cg")
                    });
                }
                crd["spec"]
                    .as_object_mut()
                    .unwrap()
                    .retain(|key, value| key != "preserveUnknownFields" || *value == true);
                let name = crd["metadata"]["name"].as_str().unwrap();
                assert!(project.yaml(&format!("out/{name}.yaml"))["spec"] == crd["spec"], "{name} of {path}");
            }
            project.snapshot("out")
        });
        assert!(three == four, "the two Helms give different files for {path}");
    }
}

#[test]
fn a_sample_of_charts_is_wrapped_with_no_hand_edit() {
    let (corpus, helms) = (need!(Corpus::with(&["charts/"])), need!(tools::helms()));
    sample(&corpus.charts(), 4).for_each(|chart| packages(chart, "wrap", &helms[0], &helms[1]));
}

#[test]
fn a_sample_of_the_newest_charts_is_forked_with_no_hand_edit() {
    let (corpus, helms) = (need!(Corpus::with(&["charts/"])), need!(tools::helms()));
    sample(&corpus.one_release_of_each(), 3).for_each(|chart| packages(chart, "fork", &helms[1], &helms[0]));
}

/// Builds with one Helm and reads the result with the other.
fn packages(chart: &CorpusChart, layout: &str, builder: &Path, reader: &Path) {
    let (project, path, values) =
        (Project::new().helm(builder), chart.path.to_str().unwrap(), set_flags(&chart.set_required));
    let init = project.run(&[&["init", path, "--layout", layout, "--offline"], &RELEASE[..], &values].concat()).ok();
    let lock = project.yaml("kptfile.lock");
    for (name, crd) in lock["crds"].as_object().unwrap() {
        let is_moved = lock["files"].get(format!("chart/{}", crd["installedFrom"].as_str().unwrap())).is_some();
        let may_stay =
            name.ends_with("gateway.networking.k8s.io") || init.stderr.contains("The keeper upgrades them from there");
        assert!(is_moved || may_stay, "{name} of {path} stays: {init}");
    }
    let run = project.run(&["package", "--format=json", "--offline"]);
    let run = match (chart.name.as_str(), chart.version.as_str()) {
        // The true faults: v1beta1 CRDs, and custom resources that are invalid until a provider is chosen.
        ("argo-cd", "2.9.5") => return assert_eq!(run.exits(1).says("v1beta1").findings("crd-invalid").len(), 2),
        ("velero", _) => {
            assert!(!run.exits(1).says("spec.provider").findings("cr-invalid").is_empty());
            project.write(
                "kptfile",
                project.read("kptfile") + "allow:\n- {check: cr-invalid, reason: each cluster names its provider}\n",
            );
            project.run(&["package", "--format=json", "--offline"])
        }
        _ => run,
    };
    let archive = run.ok().json()["archive"].as_str().unwrap().to_owned();
    project.exec(reader, &["lint", &archive, "--kube-version=1.34.0"]).ok();

    let (ours, theirs) = (rendered(&project, reader, &archive, &[]), rendered(&project, reader, path, &values));
    let names = crd_names(&ours);
    assert!(names.windows(2).all(|pair| pair[0] != pair[1]), "a CRD of {path} renders twice");
    assert!(
        crd_names(&theirs).iter().all(|name| names.contains(name))
            && names.iter().all(|name| chart.crds.iter().any(|crd| crd == name)),
        "{path}"
    );
    assert_eq!(names.is_empty(), chart.crds.is_empty(), "{path}");
    assert_eq!(identities(&ours), identities(&theirs), "{path}");
}

fn identities(objects: &[Value]) -> BTreeSet<String> {
    let lasting = objects.iter().filter(|object| object["kind"] != "CustomResourceDefinition");
    lasting
        .map(|object| json!([object["kind"], object["metadata"]["name"], object["spec"]["selector"]]).to_string())
        .collect()
}
