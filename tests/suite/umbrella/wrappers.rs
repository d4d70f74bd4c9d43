//! Charts in the repository whose dependencies are not vendored.

use super::fleet::write_chart;
use super::helm_charts::{mirrored, publish};
use super::repository::{CLAIM, URL, rows, verify};

const WRAPPER: &str = "apiVersion: v2\nname: wrapper\nversion: 0.0.0\n\
    dependencies: [{name: app, version: 1.0.0, repository: 'https://charts.example.com'}]";

#[test]
fn a_wrapper_may_render_the_set_that_deploys_every_wrapper() {
    let project = need!(mirrored());
    let set = "{{ with .Values.set }}\napiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\n\
        metadata: {name: all, namespace: argocd}\nspec: {{ toJson . }}\n{{ end }}";
    write_chart(
        &project,
        "../source",
        "app",
        &[("templates/s.yaml", set), ("templates/c.yaml", CLAIM), ("values.yaml", "set: {}")],
    );
    publish(&project, "1.0.0");
    project.write("apps/argo/Chart.yaml", WRAPPER);
    project.write("apps/shop/Chart.yaml", WRAPPER);
    project.write("apps/common/Chart.yaml", "apiVersion: v2\nname: common\nversion: 1.0.0\ntype: library");
    project.write("ansible/pool.yaml", "apiVersion: v1\n{% for a in b %}");
    let run = verify(&project, ".", &["-n", "all"]).says("looks like a template").says("found nothing that deploys");
    assert_eq!(rows(&run, "namespace"), ["argo all", "shop all"]);

    let values = format!(
        "app:\n  set:\n    generators: [{{git: {{repoURL: '{URL}', directories: [{{path: 'apps/[as]*'}}]}}}}]\n    \
         template:\n      metadata: {{name: '{{{{path.basename}}}}'}}\n      \
         spec: {{source: {{repoURL: '{URL}', path: '{{{{path}}}}'}}, destination: {{namespace: '{{{{path.basename}}}}'}}}}"
    );
    project.write("apps/argo/values.yaml", values);
    for start in ["apps", "apps/argo"] {
        let run = verify(&project, start, &[]).ok().never_says("package-unverified");
        assert_eq!(rows(&run, "namespace"), ["argo argo", "shop shop"]);
    }
}
