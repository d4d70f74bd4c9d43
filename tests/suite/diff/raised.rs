//! `package --base`.

use super::repository::Repository;
use crate::support::git::GitRepo;

#[test]
fn a_changed_chart_needs_a_higher_version_and_an_entry() {
    let repository = need!(Repository::new());
    for version in ["1.0.0", "1.1.0"] {
        repository.publish("core", version, "5.0.0", &[]);
        repository.publish("db", &version.replacen('1', "3", 1), "7.0.0", &[]);
    }
    let repo = GitRepo::init(&repository.project, "");
    repo.release("empty");
    let project = repository.wrap(&[("db", "3.0.0")], "", "");
    project.write("chart/.helmignore", "notes.txt\n");
    // The archives are left out of git.
    repo.git(&["add", "--all", ":!chart/charts"]);
    repo.git(&["commit", "-m", "first"]);
    let package = || project.run(&["package", "--base=HEAD"]);

    project.run(&["package", "--base=empty"]).ok().says("new since empty");
    project.run(&["package", "--base=absent"]).exits(2).says("no revision `absent`");
    project.write("chart/notes.txt", "not in the archive");
    package().ok();

    std::fs::remove_dir_all(project.path("dist")).unwrap();
    project.write("chart/values.yaml", "upstream: {}\n");
    package().exits(1).says("version-unraised").says("values.yaml");
    project.replace("chart/Chart.yaml", "bb.1", "bb.0");
    package().exits(1).says("1.0.0-bb.0 is not above 1.0.0-bb.1");
    project.replace("chart/Chart.yaml", "bb.0", "bb.10");
    package().exits(1).says("changelog-missing").never_says("version-unraised");
    assert!(!project.path("dist").exists());
    project.replace("CHANGELOG.md", "# Changelog\n", "# Changelog\n\n## [1.0.0-bb.10]\n- Values\n");
    package().ok();
    repo.release("second");

    // A dependency that was moved and synced, with no bump.
    project.replace("chart/Chart.yaml", "version: 3.0.0", "version: 3.1.0");
    project.run(&["sync", "--check"]).exits(1).says("Chart.yaml has moved db from 3.0.0 to 3.1.0");
    project.run(&["sync"]).ok();
    package().exits(1).says("version-unraised");
    project.run(&["bump", "--base=HEAD"]).ok();
    assert_eq!(super::repository::latest_entry(project), ["Updated the db chart from 3.0.0 to 3.1.0"]);
    package().ok();
}
