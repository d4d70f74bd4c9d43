//! Kills and full disks at seeded points: 200 kills in all.

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::faults::{Faults, Point};
use super::{Files, assert_same, differences, package, restore};
use crate::support::Project;

/// One command, from one state of a package.
struct Trial<'a> {
    project: &'a Project,
    args: &'a [&'a str],
    faults: Faults<'a>,
    points: Vec<Point>,
    before: Files,
    after: Files,
}

impl<'a> Trial<'a> {
    fn new(project: &'a Project, args: &'a [&'a str]) -> Option<Self> {
        let faults = Faults::new(project, args)?;
        let before = project.snapshot("");
        project.run(args).ok();
        let after = project.snapshot("");
        assert!(!differences(&before, &after).is_empty());
        let mut trial = Self { project, args, faults, points: Vec::new(), before, after };
        trial.reset();
        trial.points = trial.faults.points();
        Some(trial)
    }

    fn reset(&self) {
        restore(self.project, "", &self.before);
        restore(self.project, "../cache", &Files::new());
    }

    fn kill(&self, times: usize) {
        for point in seeded_choice(self.points.clone(), times) {
            self.reset();
            self.faults.kill_at(&point);
            self.assert_recovers(&point);
        }
    }

    fn fill_disk(&self, times: usize) {
        let mut refusals = 0;
        for point in seeded_choice(self.points.iter().filter(|point| point.needs_room()).cloned().collect(), times) {
            self.reset();
            let run = self.faults.fill_disk_at(&point);
            if run.code == Some(0) {
                // Only the cache was full, or the folder was there already.
                assert_same(&self.project.snapshot(""), &self.after, &point.line);
            } else {
                refusals += 1;
                let run = run.exits(2).says("No space left on device");
                if run.stderr.contains("which is unchanged") {
                    assert_same(&self.project.snapshot(""), &self.before, &point.line);
                }
            }
            self.assert_recovers(&point);
        }
        assert!(refusals > 0);
    }

    fn assert_recovers(&self, point: &Point) {
        let left = self.project.snapshot("");
        for path in self.before.keys().chain(self.after.keys()) {
            let whole = [self.before.get(path), self.after.get(path)].contains(&left.get(path));
            assert!(whole, "{path} is neither the old file nor the new one after {}", point.line);
        }
        self.project.run(self.args).ok();
        assert_same(&self.project.snapshot(""), &self.after, &point.line);
        assert!(!self.project.path(".crdpack-staging").exists(), "{}", point.line);
        let mut litter = self.project.snapshot("../cache");
        litter.retain(|path, _| path.contains("/.crdpack"));
        assert_same(&litter, &Files::new(), &point.line);
    }
}

fn seeded_choice(points: Vec<Point>, count: usize) -> Vec<Point> {
    assert!(count <= points.len(), "there are only {} points", points.len());
    proptest::sample::subsequence(points, count).new_tree(&mut TestRunner::deterministic()).unwrap().current()
}

/// Gives a package files and edits that no command could write again.
fn with_own_work(project: Project) -> Project {
    project.write("chart/values.yaml", project.read("chart/values.yaml") + "\n# Ours.\nours: true\n");
    project.file("chart/templates/ours.yaml", "# Ours.\n").file("CHANGELOG.md", "# Changelog\n").file("NOTES", "ours")
}

#[test]
fn the_first_sync_of_a_fork() {
    let project = need!(package("fork"));
    restore(&project, "chart", &Files::from([("templates/ours.yaml".to_owned(), b"# Ours.\n".to_vec())]));
    std::fs::remove_file(project.path("kptfile.lock")).unwrap();
    let trial = need!(Trial::new(&project, &["sync"]));
    trial.kill(80);
    trial.fill_disk(20);
}

#[test]
fn a_sync_to_another_version() {
    let project = with_own_work(need!(package("wrap")));
    project.replace("kptfile", "0.1.0", "0.2.0");
    let trial = need!(Trial::new(&project, &["sync"]));
    trial.kill(45);
    trial.fill_disk(15);
}

#[test]
fn packaging_over_an_earlier_archive() {
    let project = need!(package("wrap"));
    project.run(&["package"]).ok();
    let project = with_own_work(project);
    project.run(&["sync"]).ok();
    let trial = need!(Trial::new(&project, &["package"]));
    trial.kill(20);
    trial.fill_disk(12);
}

#[test]
fn a_bump_of_a_fork() {
    let project = with_own_work(need!(package("fork")));
    let trial = need!(Trial::new(&project, &["bump", "0.2.0"]));
    trial.kill(55);
    trial.fill_disk(8);
}
