//! `values-ignored`.

use crate::support::corpus::{Corpus, set_flags};
use crate::support::{Project, Run, tools};

const VALUES: &str = "\
replicaCount: 1
image: {repository: widgets, tag: '1'}
podAnnotations: {}
resources: {limits: {cpu: 1}}
# priority: high
";

const TEMPLATE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  image: "{{ .Values.image.repository }}:{{ .Values.image.tag }} {{ .Values.image.digest }}"
  replicas: "{{ .Values.replicaCount }} {{ index .Values "extra-args" }}"
  rest: {{ list .Values.podAnnotations .Values.resources | toJson | quote }}
"#;

fn with_upstream(project: Project, folder: &str) -> Project {
    project
        .file(&format!("{folder}Chart.yaml"), "apiVersion: v2\nname: widgets\nversion: 1.0.0\n")
        .file(&format!("{folder}values.yaml"), VALUES)
        .file(&format!("{folder}templates/settings.yaml"), TEMPLATE)
}

fn wrapper(values: &str) -> Project {
    let dependency = "{name: widgets, version: 1.0.0, alias: upstream, condition: upstream.enabled}";
    with_upstream(Project::new(), "charts/widgets/")
        .file("Chart.yaml", format!("apiVersion: v2\nname: wrapper\nversion: 1.0.0\ndependencies: [{dependency}]\n"))
        .file("values.yaml", values)
        .file("templates/NOTES.txt", "{{ .Values.domain }} {{ .Values.upstream.ours }}")
}

fn messages(run: &Run) -> Vec<String> {
    run.findings("values-ignored").iter().map(|finding| finding["message"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn finds_supplied_keys_that_nothing_reads() {
    need!(tools::program("helm"));
    let project = with_upstream(Project::new(), "");
    let run = project.run(&["verify", "--format=json", "--set=replicaCont=2,image.tga=hunter2"]);
    assert_eq!(messages(&run), ["nothing reads the value `image.tga`", "nothing reads the value `replicaCont`"]);
    run.says("did you mean `replicaCount`?").says("did you mean `tag`?").never_says("hunter2");

    let read = "--set=podAnnotations.a=b,resources.requests.memory=1,image.digest=x,extra-args=x,priority=low,global.a=b,gone=null";
    assert_eq!(messages(&project.run(&["verify", "--format=json", read])), [""; 0]);

    project.write("templates/NOTES.txt", "{{ toYaml .Values }}");
    assert_eq!(messages(&project.run(&["verify", "--format=json", "--set=anything=1"])), [""; 0]);
}

#[test]
fn finds_upstreams_keys_outside_upstream() {
    need!(tools::program("helm"));
    let project = wrapper(
        "domain: example.com\nshared: &shared {a: b}\nupstream: {enabled: true, ours: 1, podAnnotations: *shared}\n",
    );
    assert_eq!(messages(&project.run(&["verify", "--format=json", "--set=upstream.replicaCount=2"])), [""; 0]);
    let run = project.run(&["verify", "--format=json", "--set=replicaCount=2,image.tag=2"]);
    assert_eq!(messages(&run), ["nothing reads the values `replicaCount`, `image`"]);
    run.says("upstream.replicaCount");

    let run =
        wrapper("domain: example.com\nreplicaCount: 2\nupstream:\n  removed: true\n").run(&["verify", "--format=json"]);
    assert_eq!(
        messages(&run),
        ["nothing reads the value `replicaCount`", "nothing reads the value `upstream.removed`"]
    );
    assert_eq!(run.findings("values-ignored")[1]["locations"][0]["line"], 4);
}

#[test]
fn a_real_charts_own_values_raise_no_alarm() {
    let (corpus, _helm) =
        (need!(Corpus::with(&["charts/istiod", "charts/metallb", "charts/capsule"])), need!(tools::program("helm")));
    let project = Project::new();
    for chart in corpus.charts().iter().filter(|chart| ["istiod", "metallb", "capsule"].contains(&chart.name.as_str()))
    {
        let path = chart.path.to_str().unwrap();
        project.write("values.yaml", project.exec("helm", &["show", "values", path]).ok().stdout);
        let flags = set_flags(chart.set_all_crds.iter().chain(chart.cert_alternatives.values().flatten()));
        let run = project.run(&[&["verify", path, "--format=json", "--values=values.yaml"], &flags[..]].concat());
        assert_eq!(messages(&run), [""; 0], "{}", chart.name);
    }
}
