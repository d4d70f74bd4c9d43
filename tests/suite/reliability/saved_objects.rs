//! A file of objects gives the clean file's result, or exit 2 with the cause.

use serde_json::{Value, json};

use super::crd;
use crate::support::{Project, Run, yaml_documents};

/// A resource with a field that its CRD lacks, so that `verify` names each one that it has read.
fn resource(name: &str, ready: &str) -> String {
    format!(
        "apiVersion: example.com/v1\nkind: Kas\nmetadata:\n  name: {name}\n  namespace: shop\nstatus:\n  conditions:\n  \
         - status: \"{ready}\"\n    type: Ready\n"
    )
}

fn list(object: &str) -> String {
    let item = object.trim_end().replace('\n', "\n  ");
    format!("apiVersion: v1\nitems:\n- {item}\nkind: List\nmetadata:\n  resourceVersion: \"\"\n")
}

fn as_json(text: &str) -> Value {
    yaml_documents(text).remove(0)
}

fn status(text: &str) -> Run {
    Project::new().file("saved", text).run(&["status", "--objects=saved"])
}

fn verify(flag: &str, text: &str) -> Run {
    let project = Project::new().file("crd.yaml", crd("as")).file("saved", text);
    project.run(&["verify", "--manifests=crd.yaml", flag, "saved", "--format=json"])
}

#[track_caller]
fn assert_both_are_read(run: Run) {
    let objects: Vec<Value> = run.findings("cr-invalid").iter().map(|finding| finding["object"].clone()).collect();
    assert_eq!(objects, ["Kas/broken", "Kas/sound"], "{run}");
}

#[test]
fn every_layout_gives_all_its_objects() {
    let (broken, sound) = (resource("broken", "False"), resource("sound", "True"));
    let lists = [as_json(&list(&broken)), as_json(&list(&sound))];
    let kind_first =
        |text: &str| text.replace("apiVersion: example.com/v1\nkind: Kas", "kind: Kas\napiVersion: example.com/v1");
    let separate = [
        format!("{broken}---\n{sound}").replace('\n', "\r"),
        format!("{}---\n{}", list(&broken), list(&sound)).replace('\n', "\r"),
        format!("Pulled: registry/chart:1.0.0\nDigest: sha256:00\n---\n{broken}---\n{sound}...\n"),
        format!("{:#}\n{:#}\n", lists[0], lists[1]),
        json!([as_json(&broken), as_json(&sound)]).to_string(),
        json!(lists).to_string(),
        format!("kind: List\nitems:\n- {}\n- {}\n", lists[0], lists[1]),
    ];
    let appended = [
        list(&broken) + &list(&sound),
        list(&broken) + &sound,
        broken.clone() + &list(&sound),
        broken.clone() + &sound,
        kind_first(&broken) + &kind_first(&sound),
        format!("Warning: example.com/v1 Kas is deprecated\n{}{}", list(&broken), list(&sound)),
        (list(&broken) + &list(&sound)).replace('\n', "\r\n"),
    ];
    for text in separate.iter().chain(&appended) {
        status(text).exits(1).says("2 objects: 1 Healthy, 1 Degraded");
        assert_both_are_read(verify("--existing", text));
    }
    separate.iter().for_each(|text| assert_both_are_read(verify("--manifests", text)));
    // Applied as manifests, the first List would be lost.
    verify("--manifests", &appended[0]).exits(2).says("line 15 has a second `apiVersion`").says("put a `---`");
}

#[test]
fn what_is_not_all_of_the_objects_is_refused() {
    let whole = list(&resource("sound", "True"));
    let json = format!("{:#}\n", as_json(&whole));
    let forbidden = "Error from server (Forbidden): kas is forbidden: User \"ci\" cannot list resource \"kas\"\n";
    for (text, cause) in [
        ("", "no Kubernetes objects|it is empty"),
        ("# nothing\n---\n", "no Kubernetes objects|it is empty"),
        (forbidden, "line 1 is an error from kubectl"),
        ("error: the server doesn't have a resource type \"kas\"\n", "line 1 is an error from kubectl"),
        ("The connection to the server localhost:8080 was refused\n", "line 1 is an error from kubectl"),
        (&format!("{whole}Error from server (NotFound): kas \"b\" not found\n"), "line 15 is an error from kubectl"),
        (&format!("{json}{forbidden}"), "is an error from kubectl"),
        ("NAME    READY   AGE\nsound   True    3d\n", "kubectl's table"),
        ("No resources found in shop namespace.\n", "kubectl's table"),
        ("kas.example.com/sound\n", "is not a Kubernetes object"),
        ("replicaCount: 2\n", "is not a Kubernetes object"),
        ("[1, 2]", "is not a Kubernetes object"),
        (&whole[..whole.find("  status").unwrap()], "the List at line 1 is cut short"),
        (&format!("{whole}---\n{}", &whole[..whole.find("  status").unwrap()]), "the List at line 16 is cut short"),
        (&json[..json.len() / 2], "the JSON is cut short"),
        (&format!("{json}{}", &json[..json.len() / 2]), "the JSON is cut short"),
        (&format!("{json}---\n{whole}...\nkind: Kas\n"), "with no `---` between them|has no apiVersion"),
        (&format!("{json}more\n"), "with no `---` between them"),
        (&whole.replace("resourceVersion", "continue: abc\n  resourceVersion"), "only one page"),
    ] {
        for run in [status(text), verify("--existing", text), verify("--manifests", text)] {
            let run = run.exits(2).says("saved").says("help:");
            assert!(cause.split('|').any(|cause| run.stderr.contains(cause)), "{text}\n{run}");
        }
    }
    for (text, cause) in [
        (&whole[..whole.rfind("st\nmetadata").unwrap()], "the object at line 1 has no metadata.name"),
        (r#"{"kind": "Status", "apiVersion": "v1", "metadata": {}, "code": 403}"#, "has no metadata.name"),
        (&whole.replace("name: sound", "nmae: sound"), "item 1 of the list at line 1 has no metadata.name"),
    ] {
        status(text).exits(2).says(cause);
        verify("--existing", text).exits(2).says(cause);
    }
}

#[test]
fn a_cluster_may_have_none_and_an_object_may_quote_kubectl() {
    verify("--existing", "apiVersion: v1\nitems: []\nkind: List\n").ok();
    let quoting = resource("sound", "True") + "  note: |\n    Error from server\n    apiVersion: v1\n    NAME   AGE\n";
    status(&quoting).ok().says("1 object: 1 Healthy");
}

#[test]
fn a_folder_of_crds_may_hold_other_yaml() {
    let project = Project::new()
        .file("crds/all.yaml", format!("{}---\n{}", crd("as"), crd("bs")).replace('\n', "\r"))
        .file("crds/kustomization.yaml", "resources: [all.yaml]\n")
        .file("crds/empty.yaml", "");
    project.run(&["health", "crds", "--for=flux"]).ok().says("Kas.example.com").says("Kbs.example.com");
    project.run(&["health", "crds/empty.yaml", "--for=flux"]).exits(2).says("it is empty");
}

#[test]
fn a_resource_without_its_crd_is_said_to_be_unchecked() {
    let release = format!("{}---\n{}", resource("a", "True"), resource("b", "True"));
    let project =
        Project::new().file("release.yaml", release).file("own.yaml", crd("as")).file("other.yaml", crd("bs"));
    let notes = |existing: &str| {
        let run = project.run(&["verify", "--manifests=release.yaml", "--existing", existing, "--format=json"]);
        run.ok().findings("cr-unchecked")
    };
    let [note] = &notes("other.yaml")[..] else { panic!("one note serves for the release") };
    assert_eq!(note["message"], "2 custom resources went unchecked, for lack of the CRD of Kas");
    assert!(notes("own.yaml").is_empty());
}
