//! Ctrl-C, SIGTERM and a kill, while Helm runs.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use super::CRDPACK;
use crate::support::Project;
use crate::support::control_plane::eventually;
use crate::support::processes::{running_in, script, signal};

/// A run whose Helm, and a child of that Helm, wait in the folder `work`.
fn stuck_run() -> (Project, Child) {
    let project = Project::new().file("chart/Chart.yaml", "apiVersion: v2\nname: a\nversion: 1.0.0\n");
    project.write("work/.keep", "");
    project.write("values.yaml", "password: hunter2\n");
    script(&project, "helm", "cd work\nsleep 300 &\nwait");
    let mut command = project.command(CRDPACK);
    let run =
        command.args(["verify", "chart", "--helm=./helm", "-f=values.yaml"]).stderr(Stdio::piped()).spawn().unwrap();
    eventually("Helm and its child run", || running_in(&project.path("work")) == 2);
    assert!(holds_the_password(&project));
    (project, run)
}

fn holds_the_password(project: &Project) -> bool {
    project.snapshot("../tmp").values().any(|bytes| String::from_utf8_lossy(bytes).contains("hunter2"))
}

#[test]
fn a_signal_stops_helm_and_removes_the_values() {
    for (name, number) in [("INT", 2), ("TERM", 15)] {
        let (project, run) = stuck_run();
        signal(&run, name);
        let output = run.wait_with_output().unwrap();
        assert_eq!((output.status.signal(), &*String::from_utf8_lossy(&output.stderr)), (Some(number), ""));
        assert_eq!(std::fs::read_dir(project.path("../tmp")).unwrap().count(), 0);
        eventually("Helm and its child are gone", || running_in(&project.path("work")) == 0);
    }
}

#[test]
fn the_next_run_sweeps_what_a_kill_left_and_nothing_else() {
    let (project, mut run) = stuck_run();
    project.write("../tmp/crdpack-notes/mine", "");
    project.run(&["schema"]).ok();
    assert!(holds_the_password(&project), "the folder of a live run was swept");

    run.kill().and_then(|()| run.wait()).unwrap();
    eventually("Helm and its child are gone", || running_in(&project.path("work")) == 0);
    assert!(holds_the_password(&project));
    project.run(&["schema"]).ok();
    assert_eq!(Vec::from_iter(project.snapshot("../tmp").into_keys()), ["crdpack-notes/mine"]);
}
