//! Reading indexes, `outdated`, and writing an index.

use super::*;
use crate::support::corpus::Corpus;

/// What `outdated` lists for a package on `version` of `chart` in the folder repository `../repo`.
fn newer(project: &Project, chart: &str, version: &str, flags: &[&str]) -> Value {
    write_kptfile(project, json!({"upstream": {"repo": "../repo", "chart": chart, "version": version}}));
    project.run(&[&["outdated", "--format", "json"], flags].concat()).ok().json()["charts"][0]["newer"].clone()
}

#[test]
fn outdated_follows_helms_range_rules() {
    let releases = ["1.0.0", "1.0.1", "v1.2.0", "1.10.0", "2.0.0-rc.1", "1.0.0-bb.1"].map(demo);
    let project = Project::new().file("../repo/index.yaml", index_of(&releases, ""));
    assert_eq!(newer(&project, "demo", "1.0.0", &[]), json!(["1.10.0", "v1.2.0", "1.0.1"]));
    project.run(&["outdated"]).ok().says("1.10.0, v1.2.0, 1.0.1");
    assert_eq!(newer(&project, "demo", "1.0.0", &["--range", "~1.0"]), json!(["1.0.1"]));
    assert_eq!(newer(&project, "demo", "1.10.0", &["--range", ">=0-0"]), json!(["2.0.0-rc.1"]));
    assert_eq!(newer(&project, "demo", "1.10.0-bb.0", &[]), json!(["2.0.0-rc.1", "1.10.0"]));
    assert_eq!(newer(&project, "demo", "1.10.0", &[]), json!([]));
    project.run(&["outdated"]).ok().says("up to date");
    project.run(&["outdated", "--range", "newest"]).exits(2).says("not a version or a range");
}

#[test]
fn every_way_to_write_an_index_gives_the_same_releases() {
    let block = "\
apiVersion: v1
entries:
  other:
  - {version: 9.0.0, urls: [x]}
  demo:
  - annotations:
      changes: |
        version: 7.0.0
        - urls:
    dependencies:
    - version: 8.0.0
    urls:
    - a.tgz
    version: 1.10
  # A comment between releases.
  - version: latest
    urls: [b.tgz]
  - version: 3.0.0
  - version: \"1.2.0\"
    surprise: true
    urls: [c.tgz]
generated: now
";
    let flow = r#"{"entries": {"demo": [null, "x", {"version": "1.10", "urls": ["a"]}, {"version": "1.2.0", "urls": ["c"]}]}}"#;
    for index in [
        block.to_owned(),
        format!("\u{feff}---\n{}", block.replace('\n', "\r\n")),
        "entries:\n  demo:\n    - urls:\n        - a\n      version: 1.10\n    -\n      urls: [c]\n      version: 1.2.0\n".to_owned(),
        flow.to_owned(),
        flow.replace('"', "'"),
        "entries:\n  other:\n  - urls: &shared [a]\n  demo:\n  - version: '1.10'\n    urls: *shared\n  - {version: 1.2.0, urls: [c]}\n".to_owned(),
    ] {
        let project = Project::new().file("../repo/index.yaml", &index);
        assert_eq!(newer(&project, "demo", "1.0.0", &[]), json!(["1.10", "1.2.0"]), "{index}");
    }
}

#[test]
fn real_indexes_give_what_a_whole_parse_does() {
    let (project, corpus) = (Project::new(), need!(Corpus::with(&["index/"])));
    for (file, chart) in [
        ("external-secrets.index.yaml", "external-secrets"),
        ("secrets-store-csi-driver.index.yaml", "secrets-store-csi-driver"),
        ("eks-charts.index.yaml.gz", "aws-load-balancer-controller"),
    ] {
        let bytes = std::fs::read(corpus.path(&format!("index/{file}"))).unwrap();
        project.write("../repo/index.yaml", &bytes);
        let text = std::io::read_to_string(flate2::read::GzDecoder::new(&bytes[..]));
        let whole = crate::support::yaml_documents(&text.unwrap_or_else(|_| String::from_utf8(bytes).unwrap()));
        let set =
            |versions: Vec<&Value>| versions.iter().map(|v| v.to_string()).collect::<std::collections::BTreeSet<_>>();
        let listed = whole[0]["entries"][chart].as_array().unwrap().iter().map(|entry| &entry["version"]);
        let found = newer(&project, chart, "0.0.0-0", &[]);
        assert_eq!(set(found.as_array().unwrap().iter().collect()), set(listed.collect()), "{file}");
    }
}

#[test]
fn what_is_not_listed_is_named_with_what_is() {
    let (project, server) = (need!(project()), repository(&["0.9.0", "1.0.1"].map(demo)));
    refused(&project, || init(&project, &server, &[])).says("no version 1.0.0").says("nearest are 1.0.1, 0.9.0");
    refused(&project, || project.run(&["init", "deno", "--repo", &server.url("")])).says("did you mean `demo`?");
    server.serve("/index.yaml", "<html>Welcome</html>");
    refused(&project, || init(&project, &server, &[])).says("an HTML page");
    server.serve("/index.yaml", "Welcome");
    refused(&project, || init(&project, &server, &[])).says("not a repository's index");
}
