//! An ApplicationSet's Applications are packages, by the rules of its controller.

use serde_json::{Value, json};

use super::fleet::{object, verdicts, write_chart};
use super::repository::{CLAIM, TELLING, URL, cause, checkout, commit, diff, namespaced, rows, verify, write};
use crate::support::Project;
use crate::support::git::GitRepo;

/// Its Applications install `charts/app` with the value `v`.
fn set(name: &str, generators: Value, title: &str, value: &str) -> Value {
    let source = json!({"repoURL": URL, "path": "charts/app", "helm": {"valuesObject": {"v": value}}});
    let spec = json!({"project": "default", "source": source, "destination": {"name": "in-cluster", "namespace": "n"}});
    let spec = json!({"generators": generators, "template": {"metadata": {"name": title}, "spec": spec}});
    namespaced("argoproj.io/v1alpha1", "ApplicationSet", "argocd", name, spec)
}

fn go(mut set: Value) -> Value {
    set["spec"]["goTemplate"] = true.into();
    set
}

fn list(elements: Value) -> Value {
    json!({"list": {"elements": elements}})
}

fn git(key: &str, entries: Value) -> Value {
    json!({"git": {"repoURL": URL, "revision": "HEAD", key: entries}})
}

fn telling() -> Option<Project> {
    let project = checkout()?;
    write_chart(&project, "charts/app", "app", &[("templates/t.yaml", TELLING)]);
    Some(project)
}

/// `NAME VALUE` for each Application.
fn generated(project: &Project, sets: &[Value], flags: &[&str]) -> Vec<String> {
    write(project, "sets.yaml", sets);
    let run = verify(project, "sets.yaml", flags).exits(1);
    assert_eq!(cause(&run, "-"), "");
    let told = |row: &String| {
        let name = row.split(' ').next().unwrap();
        let said = cause(&run, name);
        let values: Value = serde_json::from_str(&said[said.find("{\"").unwrap()..said.rfind('>').unwrap()]).unwrap();
        format!("{name} {}", values["v"].as_str().unwrap())
    };
    rows(&run, "release").iter().map(told).collect()
}

#[test]
fn git_generators_match_as_go_and_git_do() {
    let project = need!(telling());
    for folder in ["apps/My_App", "apps/old", "apps/.hidden", "apps/two/below"] {
        project.write(&format!("{folder}/note.txt"), "");
    }
    project.write("env/eu/west/config.json", r#"{"site": {"name": "west", "id": 123456789012, "zones": ["a"]}}"#);
    project.write("env/us/config.json", "- site: {name: east, id: 7}");
    project.write("env/skipped/config.json", "no map");
    let folders = git("directories", json!([{"path": "apps/old", "exclude": true}, {"path": "apps/*"}]));
    let mut files = git("files", json!([{"path": "env/*/config.json"}, {"path": "env/skip*", "exclude": true}]));
    files["git"]["values"] = json!({"file": "{{path.filename}}"});
    let sets = [
        set("a", json!([folders]), "{{ path.basenameNormalized }}", "{{path}} {{path[0]}} {{unknown}}"),
        set("b", json!([files]), "{{site.name}}", "{{site.id}} {{site.zones.0}} {{path.basename}} {{values.file}}"),
    ];
    let expected = [
        "east 7 {{site.zones.0}} us config.json",
        "my-app apps/My_App apps {{unknown}}",
        "two apps/two apps {{unknown}}",
        "west 1.23456789012e+11 a west config.json",
    ];
    assert_eq!(generated(&project, &sets, &[]), expected);
}

#[test]
fn go_templates_have_argo_cds_functions_and_its_missing_keys() {
    let project = need!(telling());
    let elements = json!([{"name": "Feature/A_b.c", "extra": true, "ports": [1, 2]}]);
    let text = r#"{{ .name | slugify 10 }} {{ .no }} {{ .no.such | default "d" }} {{ range $p := .ports }}{{ $p }}{{ $.extra }}{{ end }} {{ ".a.b normalize" }}"#;
    let mut patched = go(set("b", json!([list(elements.clone())]), "patched", "old"));
    patched["spec"]["goTemplateOptions"] = json!(["missingkey=error"]);
    patched["spec"]["templatePatch"] =
        "{{- if .extra }}\nspec:\n  source:\n    helm: {valuesObject: {v: '{{ index .ports 1 }}'}}\n{{- end }}".into();
    let sets = [go(set("a", json!([list(elements)]), "{{ normalize .name }}", text)), patched];
    for helm in need!(crate::support::tools::helms()) {
        let helm = format!("--helm={}", helm.display());
        let expected = ["feature-a-b.c feature-a <no value> d 1true2true .a.b normalize", "patched 2"];
        assert_eq!(generated(&project, &sets, &[&helm]), expected);
    }
}

#[test]
fn matrix_and_merge_combine_clusters_and_lists() {
    let project = need!(telling());
    let cluster = |name: &str, tier: &str| {
        let labels = json!({"argocd.argoproj.io/secret-type": "cluster", "tier": tier});
        let data = json!({"name": name, "server": format!("https://{name}.example.com")});
        object("v1", "Secret", name, json!({"metadata": {"labels": labels}, "stringData": data}))
    };
    write(&project, "clusters.yaml", &[cluster("eu", "live"), cluster("lab", "test")]);
    let values = json!({"first": "{{ .tier }}", "own": "{{ .name }}"});
    let of_tier = json!({"clusters": {"selector": {"matchLabels": {"tier": "{{ .tier }}"}}, "values": values}});
    let matrix = json!({"matrix": {"generators": [list(json!([{"tier": "live"}, {"tier": "none"}])), of_tier]}});
    let over = list(json!([{"name": "lab", "values.size": "2"}, {"name": "absent", "values.size": "3"}]));
    let all = json!({"clusters": {"values": {"size": "1"}}});
    let mut merge = json!({"merge": {"mergeKeys": ["name"], "generators": [all, over]}});
    merge["selector"] = json!({"matchExpressions": [{"key": "name", "operator": "NotIn", "values": ["eu"]}]});
    let sets = [
        go(set(
            "a",
            json!([matrix]),
            "x-{{ .name }}",
            "{{ .values.first }} {{ .values.own }} {{ .metadata.labels.tier }}",
        )),
        set("b", json!([merge]), "m-{{name}}", "{{values.size}}"),
    ];
    assert_eq!(
        generated(&project, &sets, &["--existing=clusters.yaml"]),
        ["m-in-cluster 1", "m-lab 2", "x-eu live eu live"]
    );
    assert_eq!(generated(&project, &sets[1..], &[]), ["m-in-cluster 1"]);
}

#[test]
fn a_generator_reads_another_repository_at_its_revision() {
    let project = need!(telling());
    project.write("../other/teams/red/team.yaml", "size: 1");
    let other = GitRepo::init(&project, "../other");
    other.release("v1.0.0");
    project.write("../other/teams/red/team.yaml", "size: 2");
    other.release("v2.0.0");
    let generator = json!({"git": {"repoURL": other.url(), "revision": "v1.0.0", "files": [{"path": "teams/*.yaml"}]}});
    assert_eq!(generated(&project, &[set("a", json!([generator]), "{{path.basename}}", "{{size}}")], &[]), ["red 1"]);
}

#[test]
fn what_a_set_cannot_generate_is_reported() {
    let project = need!(telling());
    let one = || list(json!([{"name": "a"}]));
    let many = |key: &str| list((0..40).map(|number| json!({key: number.to_string()})).collect());
    let matrix = |first, second| json!([{"matrix": {"generators": [first, second]}}]);
    let mut strict = go(set("strict", json!([one()]), "a", "{{ if .nmae }}x{{ end }}"));
    strict["spec"]["goTemplateOptions"] = json!(["missingkey=error"]);
    let labelled = json!([{"clusters": {"selector": {"matchLabels": {"a": "b"}}}}]);
    let cases = [
        (
            set("a", json!([git("directories", json!([{"path": "aps/*"}]))]), "a", ""),
            "warning",
            "`aps/*` in `directories` matches",
        ),
        (set("b", labelled, "a", ""), "warning", "no known cluster matches"),
        (set("c", json!([list(json!([]))]), "a", ""), "warning", "its `list` generator gives nothing"),
        (
            set("d", matrix(one(), json!({"pullRequest": {}})), "a", ""),
            "note",
            "`pullRequest` generator asks a service",
        ),
        (set("e", json!([one(), one()]), "a", ""), "error", "two Applications named `a`"),
        (set("f", matrix(many("x"), many("y")), "{{x}}-{{y}}", ""), "error", "the limit of 1000 Applications"),
        (set("g", matrix(one(), list(json!([{"name": "b"}]))), "a", ""), "error", "give `name`, with different values"),
        (set("h", json!([one()]), "{{ .name }}", ""), "error", "a parameter is missing"),
        (set("i", json!([list(json!([{"name": 1}]))]), "a", ""), "error", "cannot read an element"),
        (go(set("j", json!([one()]), "{{ nope }}", "")), "error", r#"`{{ nope }}` fails: function "nope" not defined"#),
        (strict, "error", "there is no parameter `nmae`"),
    ];
    write(&project, "sets.yaml", &cases.iter().map(|(set, ..)| set.clone()).collect::<Vec<_>>());
    let run = verify(&project, "sets.yaml", &[]).exits(1);
    let findings = run.findings("package-unverified");
    assert_eq!(findings.len(), cases.len(), "{run}");
    for (_, severity, text) in cases {
        let is_it =
            |it: &Value| it["severity"] == severity && it["details"][0]["text"].as_str().unwrap().contains(text);
        assert!(findings.iter().any(is_it), "{text}: {run}");
    }
}

#[test]
fn a_folder_that_leaves_a_set_takes_its_data_along() {
    let project = need!(checkout());
    write_chart(&project, "apps/shop", "shop", &[("templates/c.yaml", CLAIM)]);
    project.write("apps/plain/claim.yaml", CLAIM);
    let mut apps = set("apps", json!([git("directories", json!([{"path": "apps/*"}]))]), "{{path.basename}}", "");
    apps["spec"]["template"]["spec"]["source"] = json!({"repoURL": URL, "path": "{{path}}"});
    apps["spec"]["template"]["spec"]["destination"]["namespace"] = "{{path.basename}}".into();
    write(&project, "argo/set.yaml", std::slice::from_ref(&apps));
    // From the top too, each object is read once, through its Application.
    assert_eq!(rows(&verify(&project, ".", &["--strict"]).ok(), "namespace"), ["shop shop"]);
    commit(&project);
    std::fs::remove_dir_all(project.path("apps/shop")).unwrap();
    assert_eq!(verdicts(&diff(&project, "argo", &[]).exits(1), "package-removed"), ["shop error"]);

    write_chart(&project, "apps/shop", "shop", &[("templates/c.yaml", CLAIM)]);
    apps["spec"]["syncPolicy"] = json!({"preserveResourcesOnDeletion": true});
    write(&project, "argo/set.yaml", &[apps]);
    commit(&project);
    std::fs::remove_dir_all(project.path("apps/shop")).unwrap();
    assert_eq!(verdicts(&diff(&project, "argo", &[]).ok(), "package-removed"), ["shop note"]);
}
