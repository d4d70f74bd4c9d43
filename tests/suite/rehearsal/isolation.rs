//! A rehearsal talks only to its own servers, they talk to nobody else, and they do not outlive it.

use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use super::*;
use crate::support::control_plane::{ControlPlane, eventually};
use crate::support::processes::{running_in, signal};

#[test]
fn neither_helm_nor_the_server_calls_what_the_user_or_the_chart_names() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let config = format!(
        "{{current-context: a, clusters: [{{name: a, cluster: {{server: '{url}'}}}}], contexts: [{{name: a, context: {{cluster: a}}}}]}}"
    );
    let project = need!(project("helm3")).file("../home/.kube/config", &config).file("config", &config);
    let project = ["HELM_KUBEAPISERVER", "KUBERNETES_MASTER", "HTTPS_PROXY", "ETCD_DISCOVERY"]
        .into_iter()
        .fold(project, |project, name| project.env(name, &url))
        .env("KUBECONFIG", "config")
        .env("HELM_KUBECONTEXT", "a")
        .env("HELM_KUBETOKEN", "theirs")
        .env("HELM_DRIVER", "sql");
    let converted = crd("Pot", "")
        + "\n  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}\n"
        + &format!(
            "  conversion: {{strategy: Webhook, webhook: {{conversionReviewVersions: [v1], clientConfig: {{url: '{url}'}}}}}}"
        );
    chart(&project, "new", &[&object("kiln.example.com/v2", "Pot", "name: own", "")]);
    project.write("new/crds/pots.yaml", converted);

    let run = rehearse(&project, "new").ok();
    assert_eq!(run.json()["rehearsal"]["result"], "inconclusive");
    run.says("it needs a conversion webhook");
    assert!(listener.accept().is_err(), "something called the listener");
    assert_eq!(Vec::from_iter(project.snapshot("../home").into_keys()), [".kube/config"]);
}

#[test]
fn the_server_accepts_only_its_own_token() {
    let plane = need!(ControlPlane::shared());
    let authority = reqwest::Certificate::from_pem_bundle(&std::fs::read(plane.authority()).unwrap()).unwrap();
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only(authority).build().unwrap();
    let version = || client.get(plane.url() + "/version");
    let requests = [version(), version().bearer_auth("admin"), version().bearer_auth(plane.admin_token())];
    assert_eq!(requests.map(|request| request.send().unwrap().status().as_u16()), [401, 401, 200]);
}

#[test]
fn the_servers_end_with_the_run() {
    let project = need!(project("helm3"));
    chart(&project, "new", &[]);
    let temporary = project.path("../tmp");
    for (name, number) in [("INT", 2), ("TERM", 15), ("KILL", 9)] {
        let mut command = project.command(env!("CARGO_BIN_EXE_crdpack"));
        let mut run = command.args(["rehearse", "new"]).stderr(Stdio::null()).spawn().unwrap();
        eventually("both servers run", || running_in(&temporary) == 2);
        signal(&run, name);
        assert_eq!(run.wait().unwrap().signal(), Some(number));
        if name == "KILL" {
            eventually("both servers are gone", || running_in(&temporary) == 0);
            project.run(&["schema"]).ok();
        }
        assert_eq!((running_in(&temporary), std::fs::read_dir(&temporary).unwrap().count()), (0, 0), "after {name}");
    }
}

#[test]
fn a_missing_or_broken_server_is_named() {
    let (project, etcd) = (need!(project("helm3")), need!(tools::program("etcd")));
    chart(&project, "new", &[]);
    let project = project.env("PATH", "none").env("KUBEBUILDER_ASSETS", "assets");
    rehearse(&project, "new").exits(2).says("no program `etcd` on PATH or in assets").says("setup-envtest");

    std::fs::create_dir(project.path("assets")).unwrap();
    std::os::unix::fs::symlink(etcd, project.path("assets/etcd")).unwrap();
    let script = "[ $1 = --version ] && echo Kubernetes v1.34.0 || echo 'Error: no memory' >&2";
    crate::support::processes::script(&project, "assets/kube-apiserver", script);
    rehearse(&project, "new").exits(2).says("kube-apiserver stopped as it started: Error: no memory");
    rehearse(&project, "new --kube-version new").exits(2).says("`new` is not a Kubernetes version");
}
