//! `diff --base`.

use super::upstream::{Upstream, write_chart};
use crate::support::git::GitRepo;
use crate::support::{Project, tools};

#[test]
fn a_package_is_compared_with_a_revision_whose_archives_are_not_in_git() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    let upstream = Upstream::packaged(&project, "wrap");
    let repo = GitRepo::init(&project, "");
    repo.release("with-archives");
    repo.git(&["rm", "-r", "--cached", "chart/charts"]);
    repo.git(&["commit", "-m", "no archives"]);
    project.run(&["diff", "--base", "HEAD", "--strict"]).ok().says("0 breaking changes, 0 to review, 0 notes");

    upstream.release("2.0.0", "small", &[]);
    project.run(&["bump", "--allow-breaking"]).ok();
    let status = repo.git(&["status", "--porcelain"]);
    for revision in ["with-archives", "HEAD"] {
        project.run(&["diff", "--base", revision]).exits(1).says("no longer allows `large`").says("v1.0.0");
    }
    assert_eq!(repo.git(&["status", "--porcelain"]), status);
    project.run(&["diff", "--base", "absent"]).exits(2).says("has no revision `absent`").says("git fetch");
    project.run(&["diff", "--base=--all"]).exits(2).says("has no revision `--all`");
}

#[cfg(unix)]
#[test]
fn a_chart_in_a_subfolder_is_read_with_what_its_links_lead_to() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    write_chart(&project, "charts/widget", "1.0.0", "small, large");
    project.run(&["diff", "charts/widget", "--base", "HEAD"]).exits(2).says("cannot find the git repository");
    let template = project.path("charts/widget/templates/crd.yaml");
    project.write("common/crd.yaml", project.read("charts/widget/templates/crd.yaml"));
    std::fs::remove_file(&template).unwrap();
    std::os::unix::fs::symlink("../../../common/crd.yaml", template).unwrap();
    GitRepo::init(&project, "").release("first");

    project.replace("common/crd.yaml", "small, large", "small");
    project.run(&["diff", "charts/widget", "--base", "first"]).exits(1).says("no longer allows `large`");
    project.run(&["-C", "charts/widget", "diff", "--base", "first"]).exits(1).says("no longer allows `large`");
    write_chart(&project, "charts/new", "1.0.0", "small");
    project.run(&["diff", "charts/new", "--base", "first"]).exits(2).says("no folder charts/new/ at `first`");
}
