//! Finding the cluster, and what is said without one or without permission.

use serde_json::json;

use super::scenario::{found, under_helm4};
use super::stub::Stub;
use super::upstream::{self, Crds, kind};
use crate::support::control_plane::{ControlPlane, free_port};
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

#[test]
fn the_plugin_reaches_the_cluster_that_helms_flags_name_as_the_same_user() {
    let (plane, helms, decoy) = (need!(ControlPlane::shared()), need!(tools::helms()), Stub::start());
    let (server, by_name) = (plane.url(), plane.url().replace("127.0.0.1", "localhost"));
    let (admin, ca) = (plane.admin_token(), plane.authority().display().to_string());
    let as_admin = format!("--kube-apiserver={server} --kube-token={admin} --kube-ca-file={ca}");
    for helm in helms {
        // The kubeconfig's name for its server must not outlive that server.
        let project = need!(decoy.project(&json!({"tls-server-name": "decoy.example.com"}), &json!({"token": "t"})));
        project.write("../plugin/plugin.yaml", std::fs::read(tools::repository().join("plugin.yaml")).unwrap());
        let hook = tools::repository().join(".ci/install-plugin");
        let copy = r#"mkdir ../plugin/bin ../plugin/.ci && ln -s "$0" ../plugin/bin && cp "$1" ../plugin/.ci"#;
        project.exec("sh", &["-c", copy, env!("CARGO_BIN_EXE_crdpack"), hook.to_str().unwrap()]).ok();
        project.exec(&helm, &["plugin", "install", "../plugin"]).ok();
        let both_say = |flags: &str, refusal: Option<&str>| {
            for command in ["list", "crdpack apply chart --dry-run"] {
                let run = project.exec(&helm, &Vec::from_iter(command.split(' ').chain(flags.split(' '))));
                assert_eq!(run.code == Some(0), refusal.is_none(), "{run}");
                run.says(refusal.unwrap_or_default()).never_says(admin);
            }
        };
        both_say(&as_admin, None);
        both_say(&format!("{as_admin} --kube-as-user=visitor"), Some(r#"User "visitor" cannot"#));
        both_say(&format!("{as_admin} --kube-as-user=visitor --kube-as-group=a --kube-as-group=system:masters"), None);
        assert_eq!(decoy.callers(), [""; 0]);

        std::fs::remove_file(project.path("../home/.kube/config")).unwrap();
        let misnamed = format!("--kube-apiserver={by_name} --kube-token={admin}");
        both_say(&format!("{misnamed} --kube-ca-file={ca}"), Some("certificate"));
        both_say(&format!("{misnamed} --kube-ca-file={ca} --kube-tls-server-name=127.0.0.1"), None);
        both_say(&format!("{misnamed} --kube-insecure-skip-tls-verify=true"), None);
    }
}

#[test]
fn advice_names_the_cluster_that_helms_variables_name() {
    let plane = need!(ControlPlane::shared());
    need!(tools::program("helm"));
    let project = Project::new()
        .env("HELM_KUBEAPISERVER", plane.url())
        .env("HELM_KUBECAFILE", plane.authority())
        .env("HELM_KUBETOKEN", plane.admin_token());
    upstream::write(&project, "chart", "1.0.0", "advice.example.com", Crds::Templated, &[kind("Widget")]);
    let run = project.run(&["preflight", "chart", "--set=sample=Widget"]).exits(1).never_says(plane.admin_token());
    let advice = run.stdout.split('`').find(|quoted| quoted.contains("crdpack apply")).unwrap();
    let command = advice.replace("'***'", plane.admin_token()).replace("crdpack apply", "\"$0\" apply");
    project
        .exec(
            "env",
            &["-u", "HELM_KUBEAPISERVER", "-u", "HELM_KUBECAFILE", "sh", "-c", &command, env!("CARGO_BIN_EXE_crdpack")],
        )
        .ok();
    assert!(!plane.get(&["crd", "widgets.advice.example.com"]).is_null());
    project
        .env("HELM_KUBETOKEN", "hunter2")
        .run(&["apply", "chart"])
        .exits(2)
        .says("--kube-token")
        .never_says("hunter2");
}
