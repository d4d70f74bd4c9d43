//! What `status --objects` reads and prints.

use serde_json::json;

use super::{conditions, crd, entry, list, object, widget};
use crate::support::{Project, Run};

fn kubectl_item(name: &str, ready: &str) -> String {
    format!(
        "- apiVersion: example.com/v1\n  kind: Widget\n  metadata:\n    name: {name}\n    namespace: shop\n  status:\n    \
         conditions:\n    - message: |-\n        first\n        - second\n      status: \"{ready}\"\n      type: Ready\n"
    )
}

fn kubectl_list(items: &str) -> String {
    format!("apiVersion: v1\nitems:\n{items}kind: List\nmetadata:\n  resourceVersion: \"\"\n")
}

#[test]
fn finds_the_one_broken_object_among_ten_thousand() {
    let items: String =
        (0..10_000).map(|n| kubectl_item(&format!("w{n}"), if n == 7777 { "False" } else { "True" })).collect();
    let run =
        Project::new().file("all.yaml", kubectl_list(&items)).run(&["status", "--objects=all.yaml", "-q"]).exits(1);
    assert_eq!(
        run.stdout,
        "namespace shop\n└─ Widget/w7777  Degraded: first - second\n\n10000 objects: 9999 Healthy, 1 Degraded\n"
    );
}

#[test]
fn reads_every_layout_of_objects() {
    let one = kubectl_list(&kubectl_item("one", "True"));
    let typed = json!({"apiVersion": "example.com/v1", "kind": "WidgetList", "items": [{"metadata": {"name": "one"}, "status": {"ready": true}}]});
    let anchored = "kind: List\nitems:\n- &a {apiVersion: a.io/v1, kind: Widget, metadata: {name: one}, status: {ready: true}}\n- *a\n";
    for text in [one.replace('\n', "\r\n"), format!("\u{feff}---\n{one}---\n{one}"), typed.to_string(), anchored.into()]
    {
        let project = Project::new().file("saved", &text);
        let mut command = project.command(env!("CARGO_BIN_EXE_crdpack"));
        command.args(["status", "--objects", "-"]).stdin(std::fs::File::open(project.path("saved")).unwrap());
        Run::of(&mut command).ok().says("Widget/one  Healthy");
    }
}

#[test]
fn a_saved_crd_counts_wherever_it_stands() {
    let project = Project::new().file("widgets.json", list(&[widget(json!({"serial": 1}))]));
    project.write("crds.json", list(&[crd("Widget", json!({"serial": {"type": "integer"}}))]));
    let report = project.run(&["status", "--objects=widgets.json", "--objects=crds.json", "--format=json"]).json();
    assert_eq!(entry(&report, "Widget/one")["signal"], false);
    project.run(&["status", "--objects=widgets.json"]).exits(1).says("Unknown");
}

#[test]
fn what_cannot_be_judged_never_passes() {
    let whole = kubectl_list(&(kubectl_item("one", "True") + &kubectl_item("two", "False")));
    for (text, expected) in [
        ("", "there are no objects in saved.yaml"),
        ("apiVersion: v1\nitems: []\nkind: List\n", "there are no objects"),
        (&whole[..whole.find("name: two").unwrap()], "cut short"),
        (&whole.replace("name: two", "name: two: x"), "invalid YAML at line 18"),
        ("NAME   READY\none    True\n", "has no kind"),
    ] {
        Project::new()
            .file("saved.yaml", text)
            .run(&["status", "--objects=saved.yaml"])
            .exits(2)
            .says(expected)
            .says("saved.yaml");
    }
}

#[test]
fn prints_neither_a_secret_nor_a_control_character() {
    let secret = super::with(object("v1", "Secret", "key", json!(null)), "stringData", json!({"password": "hunter2"}));
    let project = Project::new().file(
        "saved.json",
        list(&[secret, widget(json!({"error": "\u{1b}[2Jgone"})), widget(conditions("Ready=True"))]),
    );
    for format in ["text", "json", "junit", "sarif", "markdown"] {
        project
            .run(&["status", "--objects=saved.json", "-v", "--format", format])
            .exits(1)
            .says("gone")
            .never_says("hunter2")
            .never_says("\u{1b}");
    }
}
