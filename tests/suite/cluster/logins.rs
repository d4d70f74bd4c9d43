//! Credential plugins and OIDC, beside kubectl.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::stub::{REACHED, Stub, crdpack, kubectl};
use crate::support::server::{Reply, Server};
use crate::support::{Project, tools};

const EXEC_API: &str = "client.authentication.k8s.io/v1";

/// A user whose plugin prints `status`, and adds what it was told to the file `runs`.
fn with_plugin(stub: &Stub, mut user: Value, status: &Value, exit: u8) -> Option<Project> {
    let credential = json!({"apiVersion": EXEC_API, "kind": "ExecCredential", "status": status});
    let script = format!("echo \"$KUBERNETES_EXEC_INFO\" | head -1 >> runs; printf %s \"$ANSWER\"; exit {exit}");
    user["exec"] = json!({
        "apiVersion": EXEC_API, "command": "sh", "args": ["-c", script], "interactiveMode": "IfAvailable",
        "env": [{"name": "ANSWER", "value": credential.to_string()}], "provideClusterInfo": true,
    });
    Some(stub.project(&json!({}), &user)?.file("runs", ""))
}

fn take_runs(project: &Project) -> Vec<Value> {
    let runs = project.read("runs").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    project.write("runs", "");
    runs
}

#[test]
fn a_plugin_runs_as_often_as_kubectl_runs_it() {
    let stub = Stub::start();
    let in_a_minute = (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(60)).strftime("%FT%TZ").to_string();
    let [certificate, key] = &stub.client;
    for (user, status, caller, runs) in [
        (json!({}), json!({"token": "made", "expirationTimestamp": in_a_minute}), "Bearer made", 1),
        (json!({}), json!({"clientCertificateData": certificate, "clientKeyData": key}), "certificate", 1),
        (json!({"token": "own"}), json!({"token": "made"}), "Bearer own", 0),
    ] {
        let project = need!(with_plugin(&stub, user, &status, 0));
        kubectl(&project).ok();
        let told = take_runs(&project);
        assert_eq!((stub.callers(), told.len()), (vec![caller.to_owned()], runs));
        crdpack(&project).says(REACHED);
        assert_eq!(stub.callers(), [caller]);
        let essentials =
            |run: &Value| json!([run["apiVersion"], run["spec"]["interactive"], run["spec"]["cluster"]["server"]]);
        assert_eq!(
            Vec::from_iter(take_runs(&project).iter().map(essentials)),
            Vec::from_iter(told.iter().map(essentials))
        );
    }

    let expired = json!({"token": "made", "expirationTimestamp": "2020-01-01T00:00:00Z"});
    let project = need!(with_plugin(&stub, json!({}), &expired, 0));
    crdpack(&project).says(REACHED);
    assert!(take_runs(&project).len() > 1);
}

#[test]
fn a_plugin_that_is_missing_or_fails_is_named() {
    let stub = Stub::start();
    let plugin = json!({"apiVersion": EXEC_API, "command": "absent-plugin", "installHint": "ask your admin for it"});
    crdpack(&need!(stub.project(&json!({}), &json!({"exec": plugin}))))
        .says("plugin `absent-plugin`")
        .says("help: ask your admin for it");
    crdpack(&need!(with_plugin(&stub, json!({}), &json!({"token": "hunter2"}), 3)))
        .says("plugin `sh` failed")
        .never_says("hunter2");
    crdpack(&need!(with_plugin(&stub, json!({}), &json!("hunter2"), 0)))
        .says("printed no credential")
        .never_says("hunter2");
    assert_eq!(stub.callers(), [""; 0]);
}

fn id_token(expires: u64) -> String {
    format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expires}).to_string()))
}

#[test]
fn an_expired_oidc_token_is_refreshed_and_saved_for_kubectl() {
    let (stub, issuer, fresh) = (Stub::start(), Server::start(), id_token(4_000_000_000));
    issuer.serve("/.well-known/openid-configuration", json!({"token_endpoint": issuer.url("/token")}).to_string());
    let granted = json!({"access_token": "a", "id_token": fresh, "refresh_token": "rotated"}).to_string();
    issuer.handle("/token", move |request| match request.body.contains("refresh_token=first") {
        true => Reply::ok(granted.clone()).header("Content-Type", "application/json"),
        false => Reply::status(400),
    });
    let with_refresh_token = |token: &str| {
        let config = json!({
            "idp-issuer-url": issuer.url(""), "client-id": "me", "id-token": id_token(1), "refresh-token": token,
        });
        stub.project(&json!({}), &json!({"auth-provider": {"name": "oidc", "config": config}}))
    };
    for helm in need!(tools::helms()) {
        let project = need!(with_refresh_token("first")).helm(&helm);
        crdpack(&project).says(REACHED).never_says(&fresh);
        assert!(project.read("../home/.kube/config").contains("rotated"));
        issuer.requests();
        kubectl(&project).ok();
        assert_eq!(stub.callers(), [format!("Bearer {fresh}")]);
        assert!(issuer.requests().is_empty());
    }
    crdpack(&need!(with_refresh_token("revoked"))).says("could not be refreshed").never_says("revoked");
    assert_eq!(stub.callers(), [""; 0]);
}

#[test]
fn no_token_is_sent_without_tls() {
    let (stub, plain) = (Stub::start(), Server::start());
    plain.serve("/version", "{}");
    let project = need!(stub.project(&json!({"server": plain.url("")}), &json!({"token": "hunter2"})));
    kubectl(&project).ok();
    assert!(matches!(&plain.requests()[..], [only] if only.authorization.is_none()));
    project.run(&["preflight", "chart"]);
    assert_eq!(plain.requests().first().map(|request| request.authorization.clone()), Some(None));
}
