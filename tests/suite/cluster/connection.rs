//! Finding the cluster, and what is said without one or without permission.

use serde_json::json;

use super::scenario::{found, under_helm4};
use super::upstream::{self, Crds, kind};
use crate::support::control_plane::free_port;
use crate::support::{Project, tools};

#[test]
fn no_cluster_is_a_clear_error() {
    need!(tools::program("helm"));
    let project = Project::new();
    upstream::write(&project, "chart", "1.0.0", "example.com", Crds::InFolder, &[kind("Widget")]);
    let server = format!("127.0.0.1:{}", free_port());
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "stopped",
        "clusters": [{"name": "stopped", "cluster": {"server": format!("http://{server}")}}],
        "users": [{"name": "me", "user": {"token": "hunter2"}}],
        "contexts": [{"name": "stopped", "context": {"cluster": "stopped", "user": "me"}}],
    });
    project.write("stopped", config.to_string());
    project.write("broken", "users: [{name: me, user: {token: hunter2}\n");

    for command in ["preflight", "apply"] {
        let fails =
            |flags: &[&str]| project.run(&[&[command], flags].concat()).exits(2).says("help:").never_says("hunter2");
        fails(&[]).says("no kubeconfig was found");
        fails(&["--kubeconfig=absent"]).says("cannot use the kubeconfig absent");
        fails(&["--kubeconfig=broken"]).says("not in kubeconfig's format");
        fails(&["--kubeconfig=stopped"]).says(&format!("cannot reach the cluster at {server}"));
        fails(&["--kubeconfig=stopped", "--kube-context=prod"])
            .says("no context `prod`")
            .says("--kube-context: stopped");
    }
}

#[test]
fn no_permission_is_a_clear_error() {
    under_helm4("permission", |it| {
        let chart = it.upstream(Crds::InFolder, &[kind("Widget")]);
        // Other tests need `limited` to have no right to CRDs, so the administrator acts as a user of this test's own.
        let mut config: serde_json::Value =
            serde_json::from_slice(&std::fs::read(it.plane.kubeconfig("admin")).unwrap()).unwrap();
        config["users"][0]["user"]["as"] = "reader".into();
        config["current-context"] = "".into();
        it.project.write("reader", config.to_string());
        config["users"][0]["user"] = json!({"token": "expired"});
        it.project.write("expired", config.to_string());
        let run = |command, user: &str| it.crdpack(command, &chart, &["--kubeconfig", user, "--kube-context=test"]);

        it.crdpack("preflight", &chart, &["--kubeconfig=reader"]).exits(2).says("no current context");
        run("preflight", "expired").exits(2).says("does not accept the kubeconfig's credentials");
        run("preflight", "reader").exits(2).says("permission denied").says("cannot list resource");

        it.plane.kubectl(&["create", "clusterrole", "reader", "--verb=get,list", "--resource=crd"]).ok();
        it.plane.kubectl(&["create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader"]).ok();
        let read_only = run("preflight", "reader").ok().says("could not be tried");
        assert_eq!(found(&read_only, "crd-rejected"), ["warning widgets"]);
        run("apply", "reader").exits(2).says("permission denied").says("cannot patch resource");
        assert!(it.crd("widgets").is_null());
    });
}
