//! `diff`'s verdict on a changed field, against what the API server says when Helm makes that change.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::live::advice;
use super::upgrades::{case, chart};
use crate::support::control_plane::ControlPlane;
use crate::support::{Project, tools, yaml_documents};

struct Case {
    /// `Kind/name`.
    id: String,
    about: String,
    old: Value,
    new: Value,
}

/// `{spec/a/0: b}` sets a path, and null removes it.
fn changed(object: &Value, changes: &Value) -> Value {
    let mut object = object.clone();
    for (path, value) in changes.as_object().unwrap() {
        let (parent, last) = path.rsplit_once('/').unwrap_or(("", path));
        let parent = parent.split('/').filter(|step| !step.is_empty()).fold(&mut object, |at, step| {
            match step.parse::<usize>() {
                Ok(index) => &mut at[index],
                Err(_) => &mut at[step],
            }
        });
        parent[last] = value.clone();
        parent.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    }
    object
}

fn cases(major: usize) -> Vec<Case> {
    let (text, mut cases) = (std::fs::read_to_string(case("fields.yaml")).unwrap(), Vec::new());
    for group in yaml_documents(&text.replace("$MAJOR", &major.to_string())) {
        for change in group["changes"].as_array().unwrap() {
            let (first, then) = if change.is_array() { (&change[0], &change[1]) } else { (&json!({}), change) };
            let mut old = changed(&group["object"], first);
            if old["metadata"]["name"].is_null() {
                old["metadata"]["name"] = format!("helm{major}-{}", cases.len()).into();
            }
            let mut new = changed(&old, then);
            new["metadata"]["annotations"] = json!({"upgraded": "yes"});
            cases.push(Case { id: id(&old), about: format!("{}: {change}", id(&old)), old, new });
        }
    }
    cases
}

fn id(object: &Value) -> String {
    format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
}

fn write<'a>(project: &Project, folder: &str, objects: impl Iterator<Item = &'a Value>) {
    let all: String = objects.map(|object| format!("{object:#}\n---\n")).collect();
    let account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: default}\n";
    chart(project, folder, &[("all.yaml", &all), ("account.yaml", account)]);
}

#[test]
fn a_change_is_called_immutable_exactly_where_the_api_server_refuses_it() {
    let (helms, plane) = (need!(tools::helms()), need!(ControlPlane::start()));
    for (helm, major) in helms.iter().zip([3, 4]) {
        let (project, cases, namespace) =
            (plane.project().helm(helm), cases(major), format!("--namespace=helm{major}"));
        let upgrade = |folder| {
            project.exec(helm, &["upgrade", "--install", "kiln", folder, &namespace, "--create-namespace", "--qps=500"])
        };
        write(&project, "old", cases.iter().map(|case| &case.old));
        write(&project, "new", cases.iter().map(|case| &case.new));
        let diff = project.run(&["diff", "old", "new", &namespace, "--format=json"]).exits(1);
        let findings = diff.findings("upgrade-immutable");
        let predicted: BTreeSet<&str> =
            findings.iter().filter(|it| it["severity"] == "error").map(|it| it["object"].as_str().unwrap()).collect();

        upgrade("old").ok();
        let refusals = upgrade("new").exits(1).stderr;
        let live = project.exec("kubectl", &["get", "-f=new/templates/all.yaml", &namespace, "-o=json"]).ok().json();
        let refused =
            live["items"].as_array().unwrap().iter().filter(|it| it["metadata"]["annotations"]["upgraded"].is_null());
        let refused: BTreeSet<String> = refused.map(id).collect();
        let wrong = cases.iter().filter(|case| predicted.contains(case.id.as_str()) != refused.contains(&case.id));
        let explain = |case: &Case| {
            let name = format!("\"{}\"", case.old["metadata"]["name"].as_str().unwrap());
            let said = refusals.find(&name).map_or("accepted", |at| &refusals[at..]);
            format!("{}: {said:.400}", case.about)
        };
        assert_eq!(wrong.map(explain).collect::<Vec<_>>(), [""; 0]);
        assert!(refused.len() >= 60 && cases.len() - refused.len() >= 60, "{} of {}", refused.len(), cases.len());

        // Each kind's command must clear the way. The other refused changes are taken back.
        let (mut tried, mut cleared) = (BTreeSet::new(), BTreeSet::new());
        for (object, command) in advice(&diff).into_iter().filter(|(object, _)| refused.contains(object)) {
            let orphans = command.contains("orphan");
            if major == 4 && tried.insert((object.split('/').next().unwrap().to_owned(), orphans)) {
                project.exec("bash", &["-c", &format!("{command} --wait=false")]).ok();
                // No garbage collector runs here to finish an orphaning delete.
                let finish = ["patch", &object, &namespace, "--type=merge", r#"-p={"metadata":{"finalizers":null}}"#];
                orphans.then(|| project.exec("kubectl", &finish).ok());
                cleared.insert(object);
            }
        }
        let is_possible = |case: &Case| !refused.contains(&case.id) || cleared.contains(&case.id);
        write(&project, "new", cases.iter().map(|case| if is_possible(case) { &case.new } else { &case.old }));
        (major == 4).then(|| upgrade("new").ok());
    }
}

#[test]
fn every_api_that_the_server_lists_is_called_served() {
    let plane = need!(ControlPlane::start_with("--emulated-version=1.31"));
    let newer = need!(ControlPlane::shared());
    let kinds = |plane: &ControlPlane| -> BTreeSet<(String, String)> {
        let versions = plane.kubectl(&["api-versions"]).ok().stdout;
        let built_in = versions.lines().filter(|api| api.contains(".k8s.io/") || !api.contains('.'));
        let of = |api: &str| {
            let listed = plane
                .kubectl(&["get", &format!("--raw=/{}/{api}", if api == "v1" { "api" } else { "apis" })])
                .ok()
                .json();
            let resources =
                listed["resources"].as_array().unwrap().iter().filter(|it| !it["name"].as_str().unwrap().contains('/'));
            resources.map(|it| (api.to_owned(), it["kind"].as_str().unwrap().to_owned())).collect::<Vec<_>>()
        };
        built_in.flat_map(of).filter(|(_, kind)| kind != "CustomResourceDefinition").collect()
    };
    let served = [("1.31.0", kinds(&plane)), ("1.34.0", kinds(&newer))];
    let all: Vec<&(String, String)> = served[0].1.union(&served[1].1).collect();
    let object = |(index, (api, kind)): (usize, &&(String, String))| {
        format!("{}\n", json!({"apiVersion": api, "kind": kind, "metadata": {"name": format!("a{index}")}}))
    };
    let project = Project::new().file("all.json", all.iter().enumerate().map(object).collect::<String>());
    for (version, served) in &served {
        let run = project.run(&["verify", "--manifests=all.json", "--kube-version", version, "--format=json"]);
        let found: BTreeSet<String> =
            run.findings("api-removed").iter().map(|it| it["object"].as_str().unwrap().into()).collect();
        let unserved = all.iter().enumerate().filter(|(_, api)| !served.contains(api));
        let unserved: BTreeSet<String> = unserved.map(|(index, (_, kind))| format!("{kind}/a{index}")).collect();
        assert!(!unserved.is_empty() || *version == "1.34.0");
        assert_eq!(found, unserved, "{version}");
    }
}
