//! The plan that `diff` prints, against what Helm 3 and Helm 4 then do on an API server.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::upgrades::chart;
use super::upstream::crd;
use crate::support::control_plane::ControlPlane;
use crate::support::random::Random;
use crate::support::{Project, Run, tools};

const OBJECTS: usize = 24;

/// By `Kind/name`. An object that is left alone is not listed.
type Fates = BTreeMap<String, String>;

fn planned(project: &Project, old: &str, new: &str, namespace: &str) -> Fates {
    let run = project.run(&["diff", old, new, "--name=kiln", "-n", namespace, "--offline", "--format=json"]);
    let text = |step: &Value, key: &str| step[key].as_str().unwrap().to_owned();
    run.json()["plan"].as_array().unwrap().iter().map(|step| (text(step, "object"), text(step, "fate"))).collect()
}

fn deploy(project: &Project, helm: &Path, chart: &str, namespace: &str) -> Run {
    project.exec(helm, &["upgrade", "--install", "kiln", chart, "-n", namespace])
}

/// One ConfigMap of a generated release.
#[derive(Clone, Debug)]
struct Shape {
    is_in_crds_folder: bool,
    annotations: Value,
    data: &'static str,
}

impl Shape {
    fn random(random: &mut Random) -> Option<Self> {
        let events =
            random.pick(&["pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-install,pre-upgrade"]);
        let data = random.pick(&["a", "b"]);
        let place = random.below(9);
        let mut annotations = match place {
            0 | 1 => return None,
            2 | 3 => json!({"helm.sh/hook": events}),
            4 => json!({"helm.sh/hook": events, "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded"}),
            _ => json!({}),
        };
        if random.one_in(4) {
            annotations["helm.sh/resource-policy"] = "keep".into();
        }
        Some(Self { is_in_crds_folder: place == 5, annotations, data })
    }

    fn is_deleted_after_it_runs(&self) -> bool {
        self.annotations["helm.sh/hook-delete-policy"].is_string()
    }
}

fn write(project: &Project, folder: &str, shapes: &[Option<Shape>]) {
    chart(project, folder, &[]);
    for (index, shape) in shapes.iter().enumerate() {
        let Some(Shape { is_in_crds_folder, annotations, data }) = shape else { continue };
        let metadata = json!({"name": format!("m{index:02}"), "annotations": annotations});
        let map = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "immutable": index % 2 == 0, "data": {"a": data},
        });
        let place = if *is_in_crds_folder { "crds" } else { "templates" };
        project.write(&format!("{folder}/{place}/m{index}.yaml"), format!("{map:#}\n"));
    }
}

fn stored(plane: &ControlPlane, namespace: &str) -> BTreeMap<String, Value> {
    let list = plane.get(&["configmaps", "-n", namespace]);
    let named = |map: &Value| (format!("ConfigMap/{}", map["metadata"]["name"].as_str().unwrap()), map.clone());
    list["items"].as_array().unwrap().iter().map(named).collect()
}

fn observed(before: &BTreeMap<String, Value>, after: &BTreeMap<String, Value>) -> Fates {
    let content = |map: &Value| json!([map["data"], map["metadata"]["annotations"]]);
    let mut fates = Fates::new();
    for name in before.keys().chain(after.keys()) {
        let fate = match (before.get(name), after.get(name)) {
            (None, _) => "create",
            (_, None) => "delete",
            (Some(old), Some(new)) if old["metadata"]["uid"] != new["metadata"]["uid"] => "recreate",
            (Some(old), Some(new)) if content(old) != content(new) => "update",
            _ => continue,
        };
        fates.insert(name.clone(), fate.to_owned());
    }
    fates
}

#[test]
fn the_plan_of_a_generated_pair_is_what_helm_does() {
    let plane = need!(ControlPlane::shared());
    let helms = need!(tools::helms());
    let seeds = std::env::var("CRDPACK_PAIRS").map_or(3, |count| count.parse().unwrap());
    let mut seen = BTreeMap::new();
    for (seed, (major, helm)) in (0..seeds).flat_map(|seed| helms.iter().enumerate().map(move |it| (seed, it))) {
        let project = plane.project().helm(helm);
        let namespace = format!("pair-{seed}-{major}");
        let mut random = Random(seed * 2 + major as u64);
        let old: Vec<_> = (0..OBJECTS).map(|_| Shape::random(&mut random)).collect();
        let mut new: Vec<_> = (0..OBJECTS).map(|_| Shape::random(&mut random)).collect();
        write(&project, "old", &old);
        write(&project, "new", &new);

        // One refusal ends an upgrade, so the refused changes are taken out, and one is tried alone at the end.
        let refused: Vec<usize> = planned(&project, "old", "new", &namespace)
            .iter()
            .filter(|(_, fate)| *fate == "refuse")
            .map(|(name, _)| name.trim_start_matches("ConfigMap/m").parse().unwrap())
            .collect();
        let wanted = new.clone();
        refused.iter().for_each(|index| new[*index] = old[*index].clone());
        write(&project, "new", &new);
        let mut expected = planned(&project, "old", "new", &namespace);
        for (index, _) in
            new.iter().enumerate().filter(|(_, it)| it.as_ref().is_some_and(Shape::is_deleted_after_it_runs))
        {
            expected.retain(|name, fate| *name != format!("ConfigMap/m{index:02}") || fate != "create");
        }

        // The second run is an upgrade, after which each hook of the old release has run.
        plane.kubectl(&["create", "namespace", &namespace]).ok();
        deploy(&project, helm, "old", &namespace).ok();
        deploy(&project, helm, "old", &namespace).ok();
        let before = stored(&plane, &namespace);
        deploy(&project, helm, "new", &namespace).ok();
        assert_eq!(observed(&before, &stored(&plane, &namespace)), expected, "{namespace}\n{old:?}\n{new:?}");
        expected.into_values().for_each(|fate| *seen.entry(fate).or_insert(0) += 1);

        if !refused.is_empty() {
            let index = random.pick(&refused);
            new[index] = wanted[index].clone();
            write(&project, "new", &new);
            deploy(&project, helm, "new", &namespace).exits(1).says(&format!("m{index:02}"));
            *seen.entry("refuse".to_owned()).or_insert(0) += 1;
        }
    }
    assert_eq!(seen.keys().collect::<Vec<_>>(), ["create", "delete", "recreate", "refuse", "update"]);
}

#[test]
fn the_plan_of_a_move_to_a_package_is_what_helm_and_the_keeper_do() {
    let plane = need!(ControlPlane::shared());
    let helms = need!(tools::helms());
    // Where upstream has the CRD, whether the old release is a package, the new CRD's sizes, and its fate.
    for (case, (file, is_packaged, sizes, fate)) in [
        ("templates/a.yaml", false, Some("small, large"), Some("update")),
        ("templates/a.yaml", true, Some("small, large"), Some("update")),
        ("templates/a.yaml", false, None, Some("refuse")),
        ("templates/a.yaml", true, None, None),
        ("crds/a.yaml", false, Some("small"), None),
        ("crds/a.yaml", false, Some("small, large"), Some("refuse")),
        ("crds/a.yaml", true, Some("small, large"), Some("update")),
    ]
    .into_iter()
    .enumerate()
    {
        let namespace = format!("moved-{case}");
        let group = format!("{namespace}.example.com");
        let name = format!("widgets.{group}");
        let project = plane.project().helm(&helms[0]);
        let other = crd("small").replace("example.com", &group).replace("idget", "adget");
        let release = |folder: &str, sizes: Option<&str>, is_packaged: bool| {
            let widgets = sizes.map(|sizes| crd(sizes).replace("example.com", &group) + "---\n").unwrap_or_default();
            chart(&project, &format!("{folder}-chart"), &[(file, &(widgets + &other))]);
            if !is_packaged {
                return format!("{folder}-chart");
            }
            std::fs::create_dir(project.path(folder)).unwrap();
            project.run(&["-C", folder, "init", &format!("../{folder}-chart"), "--name=kiln", "-n", &namespace]).ok();
            format!("{folder}/chart")
        };
        let old = release("old", Some("small"), is_packaged);
        let new = release("new", sizes, true);
        let plan = planned(&project, &old, &new, &namespace);
        assert_eq!(plan.get(&format!("CustomResourceDefinition/{name}")).map(String::as_str), fate, "{case}");
        let diff = project.run(&["diff", &old, &new, "--name=kiln", "-n", &namespace]).never_says("upgrade-deletes");
        if file.starts_with("crds/") && !is_packaged {
            diff.says("--take-ownership").ok();
            project.write("helm.yaml", "deployedBy: helm\n");
            let under_helm =
                project.run(&["diff", &old, &new, "--name=kiln", "-n", &namespace, "--settings=helm.yaml"]);
            under_helm.exits(i32::from(fate.is_some()));
        } else if sizes.is_some() {
            diff.ok();
        }

        plane.kubectl(&["create", "namespace", &namespace]).ok();
        for helm in &helms {
            deploy(&project, helm, &old, &namespace).ok();
            let before = plane.get(&["crd", &name]);
            deploy(&project, helm, &new, &namespace).exits(i32::from(fate == Some("refuse")));
            let after = plane.get(&["crd", &name]);
            assert_eq!(before["metadata"]["uid"], after["metadata"]["uid"], "{case}");
            assert_eq!(before["spec"] != after["spec"], fate == Some("update"), "{case}");
            project.exec(helm, &["uninstall", "kiln", "-n", &namespace]).ok();
            plane.kubectl(&["delete", "crd", "--ignore-not-found", &name, &format!("wadgets.{group}")]).ok();
        }
    }
}
