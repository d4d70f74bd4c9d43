//! A secret that a finding would quote is in no report and in no cached file.

use crate::support::{Project, tools};

const SECRET: &str = "Zq7<hunter2>\"SEKRIT";
const CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, properties: {spec: {type: object, additionalProperties: {type: string, enum: [a]}}}}
";

/// A chart with one Widget for each of these expressions, which the Widget's CRD refuses unless it gives `a`.
fn quoting(expressions: &[&str]) -> Option<Project> {
    tools::program("helm")?;
    let widget = |(index, expression)| {
        let head = format!("apiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: w{index}}}");
        format!("---\n{head}\nspec:\n  field: {{{{ {expression} | toString | quote }}}}\n")
    };
    let widgets: String = expressions.iter().enumerate().map(widget).collect();
    Some(
        Project::new()
            .file("../up/Chart.yaml", "apiVersion: v2\nname: up\nversion: 1.0.0\n")
            .file("../up/values.yaml", "password: a\n")
            .file("../up/crds/widgets.yaml", CRD)
            .file("../up/templates/widgets.yaml", widgets),
    )
}

#[test]
fn no_format_shows_a_password_or_its_encodings() {
    let encodings = ["b64enc", "urlquery", "printf \"u:%s!\" | b64enc", "printf \"us:%s\" | b64enc", "toString"];
    let expressions = encodings.map(|encoding| format!(".Values.password | {encoding}"));
    let project = need!(quoting(&expressions.each_ref().map(String::as_str)));
    project.write("secret.yaml", serde_json::json!({"password": SECRET}).to_string());
    let rendered = project.exec("helm", &["template", "../up", "-f", "secret.yaml"]).ok().stdout;
    let fields: Vec<&str> = rendered.lines().filter_map(|line| line.strip_prefix("  field: ")).collect();
    assert_eq!(fields.len(), encodings.len());
    let verify = |flags: &[&str]| project.run(&[&["verify", "../up", "-f", "secret.yaml", "-v"], flags].concat());
    for format in ["text", "json", "sarif", "junit", "markdown", "codequality"] {
        let mut run = verify(&["--format", format]).exits(1).says("must be one of").never_says("hunter2");
        for field in &fields {
            run = run.never_says(&field[8..16]);
        }
    }
    project.write("baseline.json", verify(&["--format=json"]).stdout);
    verify(&["--baseline=baseline.json"]).ok();
}

#[test]
fn a_key_a_url_or_a_secret_tells_a_secret_and_other_values_are_shown() {
    let hidden =
        [".Values.db.adminPassword", "(first .Values.env).value", ".Values.url", ".Values.salt", ".Values.token"];
    let shown = [".Values.db.mode", ".Values.db.secretKey", ".Values.existingCredentials"];
    let project = need!(quoting(&[&hidden[..], &shown].concat())).file(
        "../up/templates/secret.yaml",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:\n  salt: {{ .Values.salt | b64enc }}\n",
    );
    project.write(
        "given.yaml",
        "db: {adminPassword: hidden1, mode: shown1, secretName: db, secretKey: shown2}\nexistingCredentials: shown3\n\
         env: [{name: API_TOKEN, value: hidden2}]\nurl: 'postgres://me:hidden3@shown4/db'\nsalt: hidden4\ntoken: 98765\n",
    );
    let run = project.run(&["verify", "../up", "-f", "given.yaml", "--format=json"]).exits(1);
    assert_eq!(run.findings("cr-invalid").len(), hidden.len() + shown.len());
    run.never_says("hidden").never_says("98765").says("shown1").says("shown2").says("shown3").says("me:***@shown4");
}

#[test]
fn the_cache_keeps_no_secret() {
    let project = need!(quoting(&[".Values.password"]));
    project.run(&["init", "../up"]).ok();
    project.write("../secret.yaml", serde_json::json!({"password": SECRET}).to_string());
    for _ in 0..2 {
        project.run(&["package", "-f", "../secret.yaml"]).exits(1).says(r#"not "***""#).never_says("hunter2");
    }
    for (file, bytes) in project.snapshot("../cache") {
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"), "{file}");
    }
}
