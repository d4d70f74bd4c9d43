//! Real Big Bang bumps, against what their maintainers made by hand.

use serde_json::json;

use super::repository::latest_entry;
use crate::support::corpus::Corpus;
use crate::support::{Project, tools};

/// The package `old`, adopted, with `new` beside it and the charts of both in a mirror of upstream's `repository`.
fn adopted(old: &str, new: &str, repository: &str) -> Option<Project> {
    tools::program("helm-docs")?;
    let trees = [old, new].map(|name| format!("trees/bigbang-{name}"));
    let corpus = Corpus::with(&[&trees[0], &trees[1]])?;
    let project = Project::new().helm(&tools::program("helm")?);
    for (tree, folder) in trees.iter().zip(["", "../by-hand/"]) {
        corpus.unpack(tree, &project.path(folder));
        for (name, archive) in project.snapshot(&format!("{folder}chart/charts")) {
            project.write(&format!("../repo/{name}"), archive);
        }
    }
    project.exec("helm", &["repo", "index", "../repo"]).ok();
    let mirror = format!("{repository}={}", project.path("../repo").display());
    let project = project.env("CRDPACK_MIRRORS", mirror);
    project.run(&["init", "--offline"]).ok();
    project.run(&["sync", "--offline"]).ok();
    Some(project)
}

/// The lines of ours that the maintainers' file does not have at the same place.
fn differences(project: &Project, file: &str) -> Vec<String> {
    let (ours, theirs) = (project.read(file), project.read(&format!("../by-hand/{file}")));
    assert_eq!(ours.lines().count(), theirs.lines().count(), "{file}");
    ours.lines().zip(theirs.lines()).filter(|(ours, theirs)| ours != theirs).map(|(it, _)| it.trim().into()).collect()
}

#[test]
fn kiali_gives_the_maintainers_own_files() {
    let project = need!(adopted("kiali-2.21.0-bb.1", "kiali-2.22.0-bb.0", "https://kiali.org/helm-charts"));
    let run = project.run(&["bump", "2.22.0", "--format=json"]).ok();
    assert_eq!(run.json()["bump"]["left"], json!([]));
    for file in ["chart/Chart.yaml", "chart/values.yaml", "README.md"] {
        assert_eq!(differences(&project, file), [""; 0]);
    }
    project.run(&["package", "--offline"]).ok();
    assert!(project.read("dist/kiali-2.22.0-bb.0.images.txt").contains("/kiali/kiali:v2.22.0\n"));
}

#[test]
fn neuvector_gives_them_but_for_one_image_that_it_lists() {
    let repository = "https://neuvector.github.io/neuvector-helm";
    let project = need!(adopted("neuvector-2.8.11-bb.0", "neuvector-2.8.12-bb.0", repository));
    // Renovate moved the library on the same branch.
    project.replace("chart/Chart.yaml", "\"0.14.0\"", "\"0.14.1\"");
    std::fs::copy(project.path("../repo/bb-common-0.14.1.tgz"), project.path("chart/charts/bb-common-0.14.1.tgz"))
        .unwrap();
    let run = project.run(&["bump", "2.8.12", "--format=json"]).ok();

    let adapter = "registry1.dso.mil/ironbank/opensource/neuvector/registry-adapter";
    assert_eq!(differences(&project, "chart/Chart.yaml"), [format!("image: {adapter}:v0.2.3")]);
    assert_eq!(differences(&project, "chart/values.yaml"), ["tag: v0.2.3"]);
    assert_eq!(differences(&project, "README.md"), [""; 0]);
    run.says(&format!("{adapter} has the tag v0.2.3, and upstream's default moves from 0.2.2 to 0.2.4"));
    let entry = latest_entry(&project);
    for name in ["core chart", "crd chart", "monitor chart", "bb-common chart", "controller", "enforcer", "manager"] {
        assert_eq!(entry.iter().filter(|item| item.contains(name)).count(), 1, "{name} in {entry:?}");
    }
    assert_eq!(entry.len(), 8, "{entry:?}");
}
