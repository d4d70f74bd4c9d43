//! Sources, pins and the supply chain, against servers on loopback.

mod access;
mod air_gap;
mod cache;
mod faults;
mod git;
mod index;
mod pins;
mod publishing;
mod registry;
mod registry_api;
mod sbom;
mod signatures;
mod tokens;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::server::Server;
use crate::support::{Project, Run, tools};

const CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gadgets.example.com
spec:
  group: example.com
  names: {kind: Gadget, plural: gadgets}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
";
const ARCHIVE: &str = "/demo-1.0.0.tgz";

/// A project in which `init` can render.
fn project() -> Option<Project> {
    Some(Project::new().helm(&tools::program("helm")?))
}

/// A small chart.
#[derive(Clone)]
struct Release {
    name: &'static str,
    version: &'static str,
    greeting: &'static str,
    /// Changes the archive's bytes, and none of its files.
    packed_at: u64,
}

fn demo(version: &'static str) -> Release {
    Release { name: "demo", version, greeting: "hello", packed_at: 0 }
}

impl Release {
    fn files(&self) -> [(&'static str, String); 3] {
        let Self { name, version, greeting, .. } = self;
        let template =
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: NAME\ndata:\n  greeting: {{ .Values.greeting }}\n";
        [
            ("Chart.yaml", format!("apiVersion: v2\nname: {name}\nversion: {version}\n")),
            ("values.yaml", format!("greeting: {greeting}\n")),
            ("templates/config.yaml", template.replace("NAME", name)),
        ]
    }

    fn write(&self, project: &Project, folder: &str) {
        for (path, text) in self.files() {
            project.write(&format!("{folder}/{path}"), text);
        }
    }

    fn archive(&self) -> Vec<u8> {
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (path, text) in self.files() {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(self.packed_at);
            tar.append_data(&mut header, format!("{}/{path}", self.name), text.as_bytes()).unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap()
    }

    fn digest(&self) -> String {
        sha256(self.archive())
    }

    fn file_name(&self) -> String {
        format!("{}-{}.tgz", self.name, self.version)
    }
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// An index of releases of one chart, whose links start with `base`.
fn index_of(releases: &[Release], base: &str) -> String {
    let entry = |release: &Release| {
        let (digest, file, version) = (release.digest(), release.file_name(), release.version);
        format!("  - digest: {digest}\n    urls:\n    - {base}{file}\n    version: {version}\n")
    };
    format!("apiVersion: v1\nentries:\n  {}:\n{}", releases[0].name, releases.iter().map(entry).collect::<String>())
}

fn publish(server: &Server, releases: &[Release]) {
    server.serve("/index.yaml", index_of(releases, ""));
    for release in releases {
        server.serve(&format!("/{}", release.file_name()), release.archive());
    }
}

fn repository(releases: &[Release]) -> Server {
    let server = Server::start();
    publish(&server, releases);
    server
}

/// `init` of demo 1.0.0.
fn init(project: &Project, server: &Server, flags: &[&str]) -> Run {
    project.run(&[&["init", "demo", "--repo", &server.url(""), "--version", "1.0.0", "--layout=wrap"], flags].concat())
}

fn pin(project: &Project) -> Value {
    project.yaml("kptfile.lock")["upstream"].clone()
}

fn write_kptfile(project: &Project, mut keys: Value) {
    keys["apiVersion"] = json!("crdpack/v1");
    keys["kind"] = json!("Package");
    project.write("kptfile", format!("{keys:#}\n"));
}

/// Leaves no copy of any source on this machine.
fn forget_downloads(project: &Project) {
    for folder in ["../cache", "chart/charts"] {
        let _ = std::fs::remove_dir_all(project.path(folder));
    }
}

/// Runs a command that must exit 2 and leave the package as it was.
#[track_caller]
fn refused(project: &Project, run: impl FnOnce() -> Run) -> Run {
    let before = project.snapshot("");
    let run = run().exits(2).says("help:");
    assert!(project.snapshot("") == before, "the package changed: {run}");
    run
}
