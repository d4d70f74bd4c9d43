//! The archive, and what describes it.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{crd_names, package, project, sample};
use crate::support::{Project, tools};

fn entries(project: &Project, archive: &str) -> Vec<String> {
    let mut tar = tar::Archive::new(flate2::read::GzDecoder::new(std::fs::File::open(project.path(archive)).unwrap()));
    tar.entries().unwrap().map(|entry| entry.unwrap().path().unwrap().display().to_string()).collect()
}

#[test]
fn two_checkouts_and_two_helms_give_the_same_bytes() {
    let helms = need!(tools::helms());
    let first = need!(sample("0.2.0", &[])).helm(&helms[0]);
    let second = need!(project()).helm(&helms[1]).env("TZ", "Asia/Tokyo").env("LC_ALL", "tr_TR.UTF-8");
    for (path, bytes) in first.snapshot("").into_iter().rev() {
        second.write(
            &path,
            String::from_utf8(bytes.clone()).map_or(bytes, |text| text.replace('\n', "\r\n").into_bytes()),
        );
        std::fs::File::open(second.path(&path)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        std::fs::set_permissions(second.path(&path), PermissionsExt::from_mode(0o700)).unwrap();
    }
    let archive = package(&first);
    package(&second);
    assert!(first.snapshot("dist") == second.snapshot("dist"));

    let digest = hex::encode(Sha256::digest(std::fs::read(first.path(&archive)).unwrap()));
    assert_eq!(first.read(&format!("{archive}.sha256")), format!("{digest}  widget-operator-0.2.0.tgz\n"));
    for helm in &helms {
        first.exec(helm, &["lint", "--strict", &archive]).ok();
        let own = ["template", "widget-operator", &archive, "-n=widget-operator", "--include-crds"];
        let objects = crate::support::yaml_documents(&first.exec(helm, &own).ok().stdout);
        assert_eq!(crd_names(&objects), ["gadgets.example.com", "widgets.example.com"]);
    }
}

#[test]
fn helmignore_and_helms_size_limit_are_honoured() {
    let project = need!(sample("0.1.0", &[]));
    project.write("chart/notes/big.bin", vec![b'x'; 5 * 1024 * 1024 + 1]);
    project.run(&["package"]).exits(2).says("notes/big.bin").says(".helmignore");
    project.write("chart/.helmignore", "notes/\n*.bak\n");
    project.write("chart/values.yaml.bak", "");
    project.write("chart/kept.txt", "");
    let entries = entries(&project, &package(&project));
    assert!(
        entries.contains(&"widget-operator/kept.txt".to_owned())
            && !entries.iter().any(|path| path.contains("bak") || path.contains("notes"))
    );

    project.write("chart/.helmignore", "notes/\ncrds/\n");
    project.run(&["package"]).exits(2).says(".helmignore leaves out chart/crds/");
}

#[test]
fn an_error_finding_means_no_archive() {
    let project = need!(sample("0.1.0", &["--layout", "fork", "--set", "webhook.failurePolicy=Fail"]));
    project.replace("chart/templates/operator.yaml", "port: 443", "port: 444");
    assert!(!project.run(&["package", "--format=json"]).exits(1).findings("webhook-port").is_empty());
    assert!(!project.path("dist").exists());
}

#[test]
fn images_of_every_profile_are_listed_in_a_valid_sbom() {
    let project = need!(sample("0.2.0", &[]));
    project
        .write("kptfile", project.read("kptfile") + "profiles:\n  next: {values: {upstream: {image: {tag: next}}}}\n");
    package(&project);
    let images = "registry.example.com/widgets/operator:0.2.0\nregistry.example.com/widgets/operator:next\n";
    assert_eq!(project.read("dist/widget-operator-0.2.0.images.txt"), images);

    let mut sbom: Value = serde_json::from_str(&project.read("dist/widget-operator-0.2.0.cdx.json")).unwrap();
    let of_type = |kind: &str| {
        sbom["components"].as_array().unwrap().iter().filter(|component| component["type"] == kind).collect::<Vec<_>>()
    };
    assert_eq!([of_type("application").len(), of_type("data").len(), of_type("container").len()], [1, 2, 2]);
    assert_eq!(of_type("application")[0]["hashes"][0]["content"], project.yaml("kptfile.lock")["upstream"]["sha256"]);

    let validator = need!(cyclonedx_validator(&project));
    assert_eq!(validator.iter_errors(&sbom).map(|error| error.to_string()).collect::<Vec<_>>(), [""; 0]);
    sbom["components"][0]["type"] = json!("chart");
    assert!(!validator.is_valid(&sbom));
}

/// From the schemas that CycloneDX's own Python library carries.
fn cyclonedx_validator(project: &Project) -> Option<jsonschema::Validator> {
    let python = tools::program("cyclonedx-python")?.canonicalize().unwrap();
    let folder = project
        .exec(python, &["-c", "import cyclonedx; print(cyclonedx.__path__[0] + '/schema/_res', end='')"])
        .ok()
        .stdout;
    let mut text = String::new();
    std::fs::File::open(format!("{folder}/bom-1.5.SNAPSHOT.schema.json")).unwrap().read_to_string(&mut text).unwrap();
    // Its two references to other files are for licences and signatures, which the SBOM does not have.
    for other in ["spdx.SNAPSHOT.schema.json", "jsf-0.82.SNAPSHOT.schema.json#/definitions/signature"] {
        text = text.replace(other, "#/definitions/refType");
    }
    Some(jsonschema::options().should_validate_formats(true).build(&serde_json::from_str(&text).unwrap()).unwrap())
}

#[test]
fn an_index_lists_the_archive_for_helm_and_for_us() {
    let project = need!(sample("0.1.0", &[]));
    let publish = || project.run(&["package", "--out", "../site", "--index", "../site/index.yaml"]);
    publish().ok();
    let published = project.snapshot("../site");
    publish().ok();
    assert!(project.snapshot("../site") == published);

    let server = crate::support::server::Server::start();
    published.iter().for_each(|(file, bytes)| server.serve(&format!("/{file}"), bytes.clone()));
    project.exec("helm", &["pull", "widget-operator", "--repo", &server.url(""), "--destination", ".."]).ok();
    assert!(
        std::fs::read(project.path("../widget-operator-0.1.0.tgz")).unwrap() == published["widget-operator-0.1.0.tgz"]
    );
}
