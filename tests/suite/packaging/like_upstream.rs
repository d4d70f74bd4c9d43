//! A package renders what upstream's chart renders, for any values, name and namespace.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::{behind, crd, crd_files, crd_names, rendered, with_upstream};
use crate::support::corpus::{Corpus, CorpusChart, sample, set_flags};
use crate::support::random::Random;
use crate::support::{Project, Run, tools, yaml_documents};

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n";
const CONVERSION: &str = "  conversion:\n    strategy: Webhook\n    webhook:\n      conversionReviewVersions: [v1]\n      \
    clientConfig: {service: {name: hook, namespace: {{ .Release.Namespace }} } }\n";

fn template(project: &Project, helm: &Path, chart: &str, flags: &[&str]) -> Run {
    let fixed = ["template", "another", chart, "--namespace=elsewhere", "--kube-version=1.34.0"];
    project.exec(helm, &[&fixed, flags].concat())
}

/// Of two copies of an object the last counts, as under Argo CD. A CRD is its `spec`, less what does nothing.
fn by_identity(run: &Run) -> BTreeMap<String, Value> {
    let identify = |mut object: Value| {
        let id = format!("{} {} {}", object["kind"], object["metadata"]["namespace"], object["metadata"]["name"]);
        if object["kind"] != "CustomResourceDefinition" {
            return (id, object);
        }
        let spec = object["spec"].as_object_mut().unwrap();
        spec.retain(|key, value| key != "preserveUnknownFields" || *value == true);
        if let Some(Value::Object(client)) = object.pointer_mut("/spec/conversion/webhook/clientConfig") {
            client.retain(|key, value| key != "caBundle" || value.as_str().is_some_and(|it| it.len() > 8));
        }
        (format!("CRD {}", object["metadata"]["name"].as_str().unwrap()), object["spec"].take())
    };
    yaml_documents(&run.stdout).into_iter().filter(|object| object["kind"].is_string()).map(identify).collect()
}

fn booleans(values: &Value, prefix: &str, found: &mut Vec<(String, bool)>) {
    for (key, value) in values.as_object().into_iter().flatten().filter(|(key, _)| !key.contains(['.', ','])) {
        found.extend(value.as_bool().map(|it| (format!("{prefix}{key}"), it)));
        booleans(value, &format!("{prefix}{key}."), found);
    }
}

/// A copy with another digest than the keeper computes would be taken for an old one, and Helm would ask for a flag.
fn has_the_keepers_digests(project: &Project, release: &Value, flags: &[&str]) {
    let [name, namespace] = ["name", "namespace"].map(|key| release[key].as_str().unwrap());
    let template = ["template", name, "chart", "-n", namespace, "--kube-version=1.34.0", "--include-crds"];
    let all = project.exec("helm", &[&template, flags, &["--set=crdpack.templateCrds=true"]].concat()).ok();
    let mut digests = BTreeMap::new();
    for object in yaml_documents(&all.stdout) {
        let Some(digest) = object["metadata"]["annotations"]["crdpack.dev/digest"].as_str() else { continue };
        let name = object["metadata"]["name"].to_string();
        assert_eq!(digests.entry(name.clone()).or_insert_with(|| digest.to_owned()), digest, "{name}");
    }
}

/// Gives how many sets of values upstream's chart took.
fn compare(chart: &CorpusChart, helms: &[std::path::PathBuf; 2], random: &mut Random) -> usize {
    let (project, path) = (Project::new().helm(&helms[0]), chart.path.to_str().unwrap());
    let required = set_flags(&chart.set_required);
    let needed: Vec<&str> = required.iter().map(|word| if *word == "--set" { "--render-set" } else { word }).collect();
    project.run(&[&["init", path, "--offline"], &needed[..]].concat()).ok();
    let kptfile = project.yaml("kptfile");
    assert_eq!((&kptfile["layout"], &kptfile["editable"]), (&json!("fork"), &json!(false)), "{path}");
    has_the_keepers_digests(&project, &kptfile["release"], &required);
    let mut switches = Vec::new();
    let defaults = project.exec(&helms[0], &["show", "values", path]).ok().stdout;
    yaml_documents(&defaults).iter().for_each(|values| booleans(values, "", &mut switches));

    let mut compared = 0;
    for (round, flips) in [0, 4, 8, 4].into_iter().enumerate() {
        let helm = &helms[round % 2];
        let mut sets: Vec<String> = chart.set_required.clone();
        for _ in 0..flips {
            // The last round flips values about CRDs, where the chart has any.
            let about_crds: Vec<_> =
                switches.iter().filter(|(key, _)| round == 3 && key.to_lowercase().contains("crd")).collect();
            let choices = if about_crds.is_empty() { switches.iter().collect() } else { about_crds };
            sets.extend(choices.get(random.below(choices.len().max(1))).map(|(key, it)| format!("{key}={}", !it)));
        }
        let flags = [&set_flags(&sets)[..], &["--include-crds"]].concat();
        let theirs = template(&project, helm, path, &flags);
        if theirs.code != Some(0) {
            continue;
        }
        let mut ours = template(&project, helm, "chart", &flags);
        if ours.stderr.contains("These values turn off CRDs") {
            let advised = [&flags[..flags.len() - 1], &["--set=crdpack.templateCrds=true"]].concat();
            ours = template(&project, helm, "chart", &advised);
        }
        let (mut theirs, mut ours) = (by_identity(&theirs), by_identity(&ours.ok()));
        // A chart that leaves all its CRDs out by default has them in the package.
        if kptfile["crds"]["enable"].is_object() {
            ours.retain(|id, _| theirs.contains_key(id) || !id.starts_with("CRD "));
        }
        if theirs != ours {
            // What differs between two renders of upstream's chart is random.
            let again = by_identity(&template(&project, helm, path, &flags));
            let random_names = theirs.keys().filter(|id| !again.contains_key(*id)).count();
            let is_random = |id: &String| theirs.get(id) != again.get(id);
            ours.retain(|id, _| !is_random(id) && (random_names == 0 || again.contains_key(id)));
            theirs.retain(|id, object| again.get(id) == Some(object));
        }
        let differing: Vec<_> =
            theirs.keys().chain(ours.keys()).filter(|id| theirs.get(*id) != ours.get(*id)).collect();
        assert!(differing.is_empty(), "{path} with {sets:?}: {differing:?}");
        compared += 1;
    }
    compared
}

#[test]
fn a_sample_of_default_packages_renders_as_upstream_under_another_name_and_other_values() {
    let (corpus, helms) = (need!(Corpus::with(&["charts/"])), need!(tools::helms()));
    for chart in sample(&corpus.charts(), 5) {
        let mut random = Random(format!("{}{}", chart.name, chart.version).bytes().map(u64::from).sum());
        let compared = compare(chart, &helms, &mut random);
        println!("{} {}: equal for {compared} sets of values", chart.name, chart.version);
        assert!(compared > 0, "{} never rendered", chart.name);
    }
}

fn switched() -> Option<Project> {
    with_upstream(&[
        ("values.yaml", "installCRDs: true\nlegacy: false\ngadgets: false\n"),
        ("templates/widget.yaml", &behind("or .Values.installCRDs .Values.legacy", &(crd("Widget") + CONVERSION))),
        ("templates/gadget.yaml", &behind("and .Values.installCRDs .Values.gadgets", &crd("Gadget"))),
        (
            "templates/sum.yaml",
            &format!(
                "{MAP}data: {{sum: {{{{ include (print .Template.BasePath \"/widget.yaml\") . | sha256sum }}}} }}"
            ),
        ),
    ])
}

#[test]
fn without_a_cluster_the_keeper_renders_only_what_crds_lacks() {
    let project = need!(switched());
    project.run(&["init", "../upstream"]).ok();
    assert_eq!(project.read("chart/values.yaml"), project.read("../upstream/values.yaml"));
    assert_eq!(crd_files(&project, "chart/crds"), ["widgets.example.com"]);
    for helm in need!(tools::helms()) {
        let names = |flags: &[&str]| {
            crd_names(&rendered(&project, &helm, "chart", flags)).join(" ").replace(".example.com", "")
        };
        assert_eq!(names(&[]), "widgets");
        assert_eq!(names(&["--set=legacy=true", "--is-upgrade"]), "widgets", "a second switch does no harm");
        assert_eq!(names(&["--set=gadgets=true"]), "gadgets widgets", "a feature's CRD comes with it");
        let [theirs, ours] =
            ["../upstream", "chart"].map(|chart| template(&project, &helm, chart, &["--include-crds"]).ok());
        assert_eq!(by_identity(&ours), by_identity(&theirs), "the webhook and the checksum are upstream's");
    }
    project.run(&["verify", "--set=gadgets=true", "-n=elsewhere"]).never_says("crd-duplicate").never_says("frozen");
}

#[test]
fn values_that_turn_the_crds_off_stop_a_render_that_would_apply_them() {
    let (project, helm) = (need!(switched()), need!(tools::program("helm")));
    project.run(&["init", "../upstream"]).ok();
    let off = "--set=installCRDs=false";
    template(&project, &helm, "chart", &[off]).exits(1).says("widgets.example.com").says("skipCrds: true");
    let advised = |flags: &[&str]| {
        template(&project, &helm, "chart", &[flags, &["--set=crdpack.templateCrds=true"]].concat()).ok()
    };
    advised(&[off]).never_says("CustomResourceDefinition");
    advised(&[]).says("name: widgets.example.com").says("Prune=false");
    project.run(&["verify", off]).ok().says("turn off 1 CRD").says("--skip-crds");
    project.run(&["verify"]).never_says("turn off");

    // In a subchart, the switch turns crds/ off too.
    project.replace("kptfile", "location: chart", "location: subchart");
    project.run(&["sync"]).ok();
    assert_eq!(project.yaml("chart/Chart.yaml")["dependencies"][0]["condition"], "installCRDs");
    assert_eq!(crd_names(&rendered(&project, &helm, "chart", &[off])), [""; 0]);
    assert_eq!(crd_names(&rendered(&project, &helm, "chart", &[off, "--set=legacy=true"])), ["widgets.example.com"]);
}

#[test]
fn crds_that_are_off_by_default_ship_until_the_user_says_no() {
    let project = need!(with_upstream(&[
        ("values.yaml", "installCRDs: false\ncrds:\n  enabled: false\n  keep: true\n"),
        ("templates/widget.yaml", &behind("or .Values.crds.enabled .Values.installCRDs", &crd("Widget"))),
        ("templates/check.yaml", &behind("and .Values.crds.enabled .Values.installCRDs", "{{ fail \"not both\" }}")),
    ]));
    project.run(&["init", "../upstream"]).ok().says("adds 1 CRD");
    for helm in need!(tools::helms()) {
        for flags in [&[][..], &["--set=installCRDs=true"], &["--set=crds.enabled=true"]] {
            assert_eq!(crd_names(&rendered(&project, &helm, "chart", flags)), ["widgets.example.com"], "{flags:?}");
        }
        template(&project, &helm, "chart", &["--set=crds.enabled=false,installCRDs=false"]).exits(1).says("turn off");
    }
}

#[test]
fn an_optional_subcharts_crds_go_with_it_unless_it_has_nothing_else() {
    let entry = |name: &str| format!("{{name: {name}, version: 1.0.0, condition: {name}.enabled}}");
    let metadata =
        format!("apiVersion: v2\nname: demo\nversion: 1.0.0\ndependencies: [{}, {}]\n", entry("apis"), entry("db"));
    let project = need!(with_upstream(&[
        ("Chart.yaml", &metadata),
        ("charts/apis/Chart.yaml", "apiVersion: v2\nname: apis\nversion: 1.0.0\n"),
        ("charts/apis/templates/a.yaml", &crd("Widget")),
        ("charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n"),
        ("charts/db/crds/a.yaml", &crd("Table")),
        ("charts/db/templates/a.yaml", &format!("{}---\n{MAP}", crd("Row"))),
    ]));
    project.run(&["init", "../upstream"]).ok().says("their subchart can be turned off");
    assert_eq!(crd_files(&project, "chart/crds"), ["widgets.example.com"]);
    let helm = need!(tools::program("helm"));
    assert_eq!(crd_names(&rendered(&project, &helm, "chart", &[])).len(), 3);
    assert_eq!(crd_names(&rendered(&project, &helm, "chart", &["--set=db.enabled=false"])), ["widgets.example.com"]);
}

#[test]
fn an_edit_to_upstreams_files_is_a_pin_mismatch_until_edits_are_allowed() {
    let project = need!(switched());
    project.run(&["init", "../upstream", "--set=gadgets=true"]).ok();
    project.write("chart/templates/ours.yaml", MAP.replace("settings", "ours"));
    project.run(&["sync"]).ok();
    project.run(&["sync", "--check"]).ok();
    for file in ["chart/templates/sum.yaml", "chart/templates/_crdpack_widget.yaml", "chart/values.yaml"] {
        let original = project.read(file);
        project.write(file, format!("{original}\n# edited\n"));
        for command in [&["package"][..], &["sync"], &["sync", "--check"]] {
            let run = project.run(&[command, &["--format=json"]].concat()).exits(1).says("`editable: true`");
            assert_eq!(run.findings("pin-mismatch")[0]["object"], format!("File/{file}"));
        }
        project.write(file, original.replace('\n', "\r\n"));
        project.run(&["sync", "--check"]).ok();
    }
    std::fs::remove_file(project.path("chart/templates/sum.yaml")).unwrap();
    project.run(&["package"]).exits(1).says("sum.yaml is missing");
    project.replace("kptfile", "editable: false", "editable: true");
    project.run(&["sync"]).ok();

    let explicit = need!(switched());
    explicit.run(&["init", "../upstream", "--layout=fork"]).ok();
    assert!(explicit.yaml("kptfile")["editable"].is_null());
}

#[test]
fn a_null_at_init_removes_the_default_under_both_helms() {
    let template = format!("{MAP}data: {{keys: {{{{ keys .Values.context | sortAlpha | join \"-\" }}}} }}\n");
    let project =
        need!(with_upstream(&[("values.yaml", "context: {user: 1, x: 1}\n"), ("templates/a.yaml", &template)]));
    project.run(&["init", "../upstream", "--set=context.user=null"]).ok();
    for helm in need!(tools::helms()) {
        assert_eq!(rendered(&project, &helm, "chart", &[])[0]["data"]["keys"], "x");
    }
}

#[test]
fn the_keepers_values_pass_a_strict_schema() {
    let schema = r#"{"additionalProperties": false, "properties": {"size": {"type": "integer"}}}"#;
    let project = need!(with_upstream(&[("values.schema.json", schema), ("templates/a.yaml", &crd("Widget"))]));
    project.run(&["init", "../upstream"]).ok();
    project.run(&["sync", "--check"]).ok();
    project.run(&["diff"]).ok().says("0 files edited");
    for helm in need!(tools::helms()) {
        template(&project, &helm, "chart", &["--set=crdpack.allowDataLoss=true"]).ok();
        template(&project, &helm, "chart", &["--set=other=1"]).exits(1).says("other");
    }
}

#[test]
fn templates_that_read_crds_see_what_they_saw_upstream() {
    let helm = need!(tools::program("helm"));
    for layout in ["--layout=fork", "--layout=wrap"] {
        for glob in ["\"crds/*\"", "\"{crds,extra}/*\"", "(print .Values.folder \"/*\")"] {
            let reader = behind(
                ".Values.global.hook",
                &format!("{MAP}data:\n{{{{ (.Files.Glob {glob}).AsConfig | indent 2 }}}}\n"),
            );
            let project = need!(with_upstream(&[
                ("values.yaml", "folder: crds\nglobal: {hook: false}\n"),
                ("crds/a.yaml", &crd("Bolt")),
                ("templates/cog.yaml", &crd("Cog")),
                ("templates/hook.yaml", &reader),
            ]));
            project.run(&["init", "../upstream", layout]).ok();
            let [theirs, ours] = ["../upstream", "chart"].map(|chart| {
                by_identity(&template(&project, &helm, chart, &["--include-crds", "--set=global.hook=true"]).ok())
            });
            assert_eq!(ours, theirs, "{layout} {glob}");
            if layout.ends_with("fork") {
                project.replace("kptfile", "location: subchart", "location: chart");
                project.run(&["sync"]).exits(2).says("reads crds/").says("location: subchart");
            }
        }
    }
}

#[test]
fn a_render_only_value_in_a_crd_gets_it_no_copy() {
    let conversion = CONVERSION.replace(
        "service: {name: hook, namespace: {{ .Release.Namespace }} }",
        "url: 'https://h.test/{{ .Values.token }}'",
    );
    let project =
        need!(with_upstream(&[("templates/a.yaml", &format!("{}{conversion}---\n{}", crd("Widget"), crd("Cog")))]));
    project.write("../secret.yaml", "token: Zq7hunter2\n");
    project.run(&["init", "../upstream", "--render-values=../secret.yaml"]).ok().says("a value of `renderOnly`");
    assert_eq!(crd_files(&project, "chart/crds"), ["cogs.example.com"]);
    let written = project.snapshot("").into_values().chain(project.snapshot("../cache").into_values());
    assert!(!written.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains("Zq7hunter2")));
    template(&project, &need!(tools::program("helm")), "chart", &["--set=token=real"]).ok().says("https://h.test/real");
}

#[test]
fn the_keeper_is_the_same_in_every_package_and_fits_a_screens_width() {
    let (fork, wrapper) = (need!(switched()), need!(with_upstream(&[("crds/a.yaml", &crd("Bolt"))])));
    fork.run(&["init", "../upstream"]).ok();
    wrapper.run(&["init", "../upstream", "--layout=wrap", "--name=other"]).ok();
    for (name, bytes) in wrapper.snapshot("chart/templates") {
        if name == "crdpack-keeper.yaml" || name.ends_with(".tpl") {
            let text = String::from_utf8(bytes).unwrap();
            assert!(text.lines().all(|line| line.len() <= 120), "{name}");
            assert!(name.contains("wrapper") || fork.read(&format!("chart/templates/{name}")) == text, "{name}");
            assert!(name == "crdpack-keeper.yaml" || !text.contains("lookup"), "{name} reads the cluster");
        }
    }
}
