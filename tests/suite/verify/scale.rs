//! Among hundreds of chains, each keeps its own links. The benchmark has the times.

use super::fixture::{SOUND, with_cert_manager};
use crate::support::Project;

#[test]
fn one_broken_chain_among_hundreds_is_the_only_finding() {
    let copy = |index: usize| SOUND.replace("widgets", "home").replace("widget", &format!("w{index}"));
    let release: String = (0..300).map(|index| copy(index) + "---").collect();
    let project = Project::new().file("release.yaml", &release);
    let existing = with_cert_manager(&project);
    let verify = || project.run(&["verify", "--manifests=release.yaml", "-n=home", existing]);
    verify().ok().says("0 errors, 0 warnings, 0 notes");
    project.replace("release.yaml", "[w217-webhook.home.svc]", "[w217.home.svc]");
    verify().exits(1).says("needs   w217-webhook.home.svc").says("1 error, 0 warnings, 0 notes");
}

#[test]
fn a_release_that_is_there_a_thousand_times_has_only_duplicates() {
    let project = Project::new().file("release.yaml", format!("{SOUND}---").repeat(1000));
    let existing = with_cert_manager(&project);
    let run = project.run(&["verify", "--manifests=release.yaml", "-n=widgets", existing]);
    run.ok().says("the release has this object 1000 times").says("0 errors, 5 warnings, 0 notes");
}
