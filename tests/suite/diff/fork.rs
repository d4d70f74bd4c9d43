//! `bump` and `diff` of a fork.

use super::upstream::Upstream;
use crate::support::{Project, tools};

const DEPLOYMENT: &str = "templates/deployment.yaml";

#[test]
fn edits_are_shown_and_carried_across() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    let upstream = Upstream::packaged(&project, "fork");
    project.replace("chart/values.yaml", "example.com/widget", "mirror.example.com/widget # ours");
    project.replace(
        "chart/templates/deployment.yaml",
        "  name: widget\nspec",
        "  name: widget\n  labels: {ours: kept}\nspec",
    );
    project.write("chart/README.md", "# our widget\n");
    project.write("chart/notes.txt", "ours\n");
    project
        .run(&["diff"])
        .ok()
        .says("+  labels: {ours: kept}")
        .says("+++ b/notes.txt")
        .never_says("widgets.example.com");

    let moved = (
        "values.yaml",
        "  repository: example.com/widget\n",
        "  repository: new.example.com/widget\n  # why\n  pull: Always\n",
    );
    upstream.release("1.1.0", "small, large, huge", &[moved, (DEPLOYMENT, "[--log", "[--fast, --log")]);
    project.run(&["bump", "1.1.0"]).ok().says("README.md: generated").says("kept our image repository");
    assert!(project.read("chart/values.yaml").contains("mirror.example.com/widget # ours\n  # why\n  pull: Always\n"));
    let deployment = project.read("chart/templates/deployment.yaml");
    assert!(deployment.contains("ours: kept") && deployment.contains("--fast"), "{deployment}");
    assert_eq!([project.read("chart/README.md"), project.read("chart/notes.txt")], ["# widget 1.1.0\n", "ours\n"]);
    assert!(project.read("chart/crds/widgets.example.com.yaml").contains("huge"));
    project.run(&["sync", "--check"]).ok();
    project.run(&["diff"]).ok().says("ours: kept").never_says("+++ b/README.md");
}

#[test]
fn a_real_conflict_gets_markers_and_blocks_the_package() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    let upstream = Upstream::packaged(&project, "fork");
    project.write("kptfile", project.read("kptfile") + "merge: {generated: []}\n");
    project.replace("chart/values.yaml", "replicas: 1", "replicas: 2");
    project.replace("chart/templates/deployment.yaml", "[--log", "[--ours, --log");
    project.write("chart/README.md", "# our widget\n");
    project.write("chart/Chart.yaml", project.read("chart/Chart.yaml") + "type: application\n\nhome: ours\n");
    let edits = [
        ("values.yaml", "replicas: 1", "replicas: 3"),
        (DEPLOYMENT, "[--log", "[--theirs, --log"),
        ("Chart.yaml", "appVersion: v1.1.0\n", "appVersion: v1.1.0\nhome: theirs\n"),
    ];
    upstream.release("1.1.0", "small, large, huge", &edits);

    let before = project.snapshot("");
    project.run(&["bump", "--dry-run"]).exits(1).says("merge-conflict");
    assert_eq!(project.snapshot(""), before);
    let run = project.run(&["bump", "--format=json"]).exits(1).says("both changed `replicas`");
    assert_eq!(run.findings("merge-conflict").len(), 4, "{run}");
    assert!(project.read("chart/Chart.yaml").contains("\nversion: 1.1.0-bb.0\n"));
    for command in ["package", "sync", "bump"] {
        project.run(&[command]).exits(1).says("merge-conflict");
    }

    for file in ["values.yaml", DEPLOYMENT, "README.md", "Chart.yaml"].map(|file| format!("chart/{file}")) {
        let text = project.read(&file);
        let (above, rest) = text.split_once("<<<<<<< ours\n").unwrap();
        project
            .write(&file, above.to_owned() + &rest.split_once("=======\n").unwrap().1.replace(">>>>>>> theirs\n", ""));
    }
    project.run(&["package"]).ok();
    assert!(project.read("chart/crds/widgets.example.com.yaml").contains("huge"));
}

#[test]
fn a_conflict_is_marked_even_if_our_side_no_longer_renders() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    let upstream = Upstream::packaged(&project, "fork");
    project.replace("chart/templates/deployment.yaml", ".Values.image.repository", ".Values.image.repository | lower");
    upstream.release("1.1.0", "small, large", &[("values.yaml", "image:", "img:"), (DEPLOYMENT, ".image.", ".img.")]);
    project.run(&["bump"]).exits(1).says("chart/templates/deployment.yaml has an unresolved merge conflict");
    assert!(project.read("chart/templates/deployment.yaml").contains("| lower"));
}
