//! A helmfile's releases are packages.

use std::collections::BTreeSet;

use serde_json::json;

use super::fleet::{WIDGET, verdicts, widget_crd, write_chart};
use super::helm_charts::{POD, mirrored, publish};
use super::repository::{CLAIM, cause, checkout, commit, diff, rows, verify};
use crate::support::{Run, tools, yaml_documents};

#[test]
fn the_objects_are_those_that_helmfile_gives() {
    need!(tools::program("helmfile"));
    let project = need!(checkout()).env("HELMFILE_ENVIRONMENT", "live");
    write_chart(
        &project,
        "charts/app",
        "app",
        &[("templates/p.yaml", POD), ("values.yaml", "{a: own, b: own, c: own}")],
    );
    project.write(
        "values.yaml.gotmpl",
        "a: {{ .Environment.Name }}.{{ .Values.site }}.{{ readFile \"name\" }}.{{ .Release.Name }}\nb: 1\nb: file",
    );
    project.write("name", "read");
    project
        .write("team/helmfile.yaml", "releases: [{name: team, namespace: t, chart: ../charts/app, values: [v.yaml]}]");
    project.write("team/v.yaml", "a: team");
    project.write(
        "helmfile.yaml.gotmpl",
        "environments: {live: {values: [{site: eu, extra: {enabled: false}}]}}\n---\nhelmfiles: [team/helmfile.yaml]\nreleases:\n\
         - {name: 'shop-{{ .Values.site }}', namespace: shop, chart: ./charts/app, missingFileHandler: Warn,\n   \
            values: [values.yaml.gotmpl, absent.yaml, {b: inline, c: inline}], set: [{name: c, value: set}]}\n\
         - {name: extra, chart: ./charts/app, condition: extra.enabled}\n\
         - {name: gone, chart: ./charts/app, installed: false}\n",
    );
    project.replace("team/helmfile.yaml", "releases:", "environments: {live: {}}\n---\nreleases:");
    let built = project.exec("helmfile", &["template", "--skip-deps", "--quiet"]).ok();
    let image = |pod: &serde_json::Value| Some(pod["spec"]["containers"][0]["image"].as_str()?.to_owned());
    let expected: BTreeSet<String> = yaml_documents(&built.stdout).iter().filter_map(image).collect();
    assert_eq!(expected.len(), 2, "{built}");
    assert_eq!(verify(&project, "helmfile.yaml.gotmpl", &[]).ok().json()["images"], json!(expected));
}

#[test]
fn helm_deploys_the_releases_and_crdpack_fetches_their_charts() {
    need!(tools::program("helmfile"));
    let project = need!(mirrored());
    write_chart(&project, "../source", "app", &[("templates/w.yaml", &widget_crd())]);
    publish(&project, "1.0.0");
    write_chart(&project, "shop", "shop", &[("templates/w.yaml", WIDGET), ("templates/c.yaml", CLAIM)]);
    project.write("secrets.yaml", "key: ENC[AES256_GCM,data:AA==,type:str]\nsops: {version: 3.9.0}");
    let head = "repositories: [{name: ours, url: 'https://charts.example.com'}]\nreleases:\n\
        - {name: operator, namespace: ops, chart: ours/app, version: 1.0.0}\n\
        - {name: far, chart: 'oci://127.0.0.1:1/app', version: 1.0.0, jsonPatches: [{}]}\n";
    let shop = "- {name: shop, namespace: shop, chart: ./shop, secrets: [secrets.yaml], needs: [ops/operator]}\n";
    project.write("helmfile.yaml", format!("{head}{shop}"));
    let run = verify(&project, "helmfile.yaml", &[]).never_says("package-order");
    assert_eq!(rows(&run, "version"), ["far null", "operator 1.0.0", "shop 1.0.0"]);
    assert!(cause(&run, "shop").contains("secrets.yaml is encrypted"), "{run}");

    commit(&project);
    project.write("helmfile.yaml", head);
    assert_eq!(verdicts(&diff(&project, "helmfile.yaml", &[]).ok(), "package-removed"), ["shop note"]);
    project.write("helmfile.yaml", format!("{head}{}", shop.replace("needs:", "installed: false, needs:")));
    assert_eq!(verdicts(&diff(&project, "helmfile.yaml", &[]).exits(1), "package-removed"), ["shop error"]);
}

/// Verifies a helmfile of two charts that both render `template` into one namespace.
fn verify_two_with(template: &str) -> Option<Run> {
    tools::program("helmfile")?;
    let project = checkout()?;
    for name in ["one", "two"] {
        write_chart(&project, name, name, &[("templates/shared.yaml", template)]);
    }
    project.write(
        "helmfile.yaml",
        "releases: [{name: one, namespace: ops, chart: ./one}, {name: two, namespace: ops, chart: ./two}]",
    );
    Some(verify(&project, "helmfile.yaml", &[]))
}

#[test]
fn two_releases_cannot_template_one_crd() {
    let run = need!(verify_two_with(&widget_crd())).exits(1).says("must be its only owner");
    assert_eq!(verdicts(&run, "crd-duplicate"), ["two error"]);
}

#[test]
fn helm_is_what_refuses_an_object_of_two_releases() {
    let run = need!(verify_two_with(CLAIM)).says("Helm refuses one release").never_says("FailOnSharedResource");
    assert_eq!(verdicts(&run, "package-duplicate"), ["two error"]);
}

#[test]
fn helmfile_runs_only_on_what_is_named_as_a_helmfile() {
    let helm = need!(tools::program("helm"));
    need!(tools::program("helmfile"));
    let project = need!(checkout());
    write_chart(&project, "app", "app", &[]);
    let text = format!(
        "releases: [{{name: app, chart: ../app}}] # {{{{ exec \"touch\" (list \"{}\") }}}}",
        project.path("ran").display()
    );
    project.write("clusters/eu.yaml.gotmpl", &text);
    project.write("clusters/us.yaml", "releases: [{name: app, chart: ../app}]");
    for path in ["clusters", "clusters/us.yaml"] {
        verify(&project, path, &[]).exits(2).says("add --helmfile");
    }
    assert!(!project.path("ran").exists());
    let run = verify(&project, "clusters", &["--helmfile"]).ok();
    assert_eq!(rows(&run, "cluster"), ["app eu.yaml.gotmpl", "app us.yaml"]);
    assert!(project.path("ran").exists());

    project.write("helmfile.yaml", "releases: []");
    verify(&project, "helmfile.yaml", &["--strict"]).exits(1).says("helmfile finds no release");
    project.write("helmfile.yaml", "releases: [{name: a, chart: b, nmae: c}]");
    verify(&project, "helmfile.yaml", &[]).exits(2).says("cannot read helmfile.yaml: helmfile fails");
    verify(&project.env("PATH", "").helm(&helm), "helmfile.yaml", &[]).exits(2).says("install helmfile");
}
