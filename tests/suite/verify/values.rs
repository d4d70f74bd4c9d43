//! No finding tells anyone to delete a value that is read.

use crate::support::{Project, tools};

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n";

fn chart(project: &Project, folder: &str, values: &str, data: &str) {
    project.write(&format!("{folder}/Chart.yaml"), "apiVersion: v2\nname: g\nversion: 1.0.0\n");
    project.write(&format!("{folder}/values.yaml"), values);
    project.write(&format!("{folder}/templates/map.yaml"), format!("{MAP}{data}\n"));
}

/// The messages about a wrapper's values, `ours`, for an upstream whose one template renders `data`.
fn ignored(defaults: &str, data: &str, ours: &str) -> String {
    let dependency = "dependencies: [{name: g, version: 1.0.0, alias: upstream}]";
    let project = Project::new().file("chart/values.yaml", format!("upstream: {ours}\n"));
    project.write("chart/Chart.yaml", format!("apiVersion: v2\nname: g\nversion: 1.0.0\n{dependency}\n"));
    chart(&project, "chart/charts/g", defaults, data);
    let findings = project.run(&["verify", "--format=json"]).ok().findings("values-ignored");
    findings.iter().map(|finding| finding["message"].as_str().unwrap()).collect()
}

#[test]
fn a_ranged_map_whose_key_has_a_dot_is_read_even_where_it_is_turned_off() {
    need!(tools::program("helm"));
    let data = "  ini: '{{ if .Values.enabled }}{{ range $k, $v := index .Values \"grafana.ini\" }}{{ $k }}{{ end }}{{ end }}'";
    let defaults = "grafana.ini: {log: {mode: console}}";
    assert_eq!(ignored(defaults, data, "{grafana.ini: {plugin.piechart: {path: /p}}}"), "");
    assert_eq!(ignored(defaults, data, "{graphite: {path: /p}}"), "nothing reads the value `upstream.graphite`");
}

#[test]
fn a_render_proves_what_the_text_hides() {
    need!(tools::program("helm"));
    let ours = "{first: 1, webPort: 80, last: {a: b}}";
    let unread = "nothing reads the values `upstream.first`, `upstream.last`";
    let computed = r#"{{ $all := .Values }}{{ get $all (print "web" "Port") }}"#;
    assert_eq!(ignored("", &format!("  a: '{computed}'"), ours), unread);
    assert_eq!(ignored("", &format!("  a: '{computed}'\n  b: x{{{{ randAlphaNum 9 }}}}"), ours), unread);
    assert_eq!(ignored("", "  a: '{{ $all := .Values }}{{ len $all }}'", ours), "");
    let through_tpl = "  a: '{{ tpl .Values.text . }}{{ randAlphaNum 9 }}'";
    let project = Project::new().file("mine.yaml", "text: '{{ .Values.team }}'\nteam: kiln\nspare: 1\n");
    chart(&project, "chart", "text: ''", through_tpl);
    project.run(&["verify", "-f=mine.yaml"]).says("nothing reads the value `spare`");
}

#[test]
fn a_schema_that_refuses_the_changed_values_proves_nothing() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    let dependency = "dependencies: [{name: g, version: 1.0.0, alias: upstream}]";
    project.write("chart/Chart.yaml", format!("apiVersion: v2\nname: g\nversion: 1.0.0\n{dependency}\n"));
    project.write("chart/values.yaml", "spare: a\n");
    project.write("chart/values.schema.json", r#"{"properties": {"spare": {"enum": ["a"]}}}"#);
    chart(&project, "chart/charts/g", "", "  a: b");
    project.run(&["verify"]).says("nothing reads the value `spare`");
}

#[test]
fn a_value_that_lost_its_default_is_not_removed_while_it_is_read() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    chart(&project, "old", "sections: {log: a, plugin: b}\nsize: 1", "  a: b");
    let removed = |data: &str| {
        chart(&project, "new", "sections: {log: a}", data);
        let run = project.run(&["diff", "old", "new", "--set=sections.plugin=c,size=2", "--format=json"]);
        run.findings("value-removed")
            .iter()
            .map(|it| it["message"].as_str().unwrap().split('`').nth(1).unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(removed("  a: '{{ .Values.sections.log }}'"), ["sections.plugin", "size"]);
    assert_eq!(removed("  a: '{{ range $k, $v := .Values.sections }}{{ $v }}{{ end }}'"), ["size"]);
    assert_eq!(removed("  a: '{{ with .Values.sections }}{{ .plugin }}{{ end }}'"), ["size"]);
    assert_eq!(removed("  a: '{{ if .Values.unset }}{{ index .Values \"size\" }}{{ end }}'"), ["sections.plugin"]);
}
