//! One story on the shared API server, in a namespace and an API group of its own.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use base64::Engine;
use serde_json::{Value, json};

use super::upstream::{self, Crds, Kind};
use crate::support::control_plane::{ControlPlane, eventually};
use crate::support::{Project, Run, tools};

pub const RELEASE: &str = "widgets";

pub struct Scenario {
    pub plane: Arc<ControlPlane>,
    pub project: Project,
    pub namespace: String,
    pub group: String,
    pub is_helm4: bool,
    pub helm: PathBuf,
    charts: Cell<u32>,
}

/// Plays `story` under Helm 3, then under Helm 4.
pub fn under_both_helms(name: &str, story: impl Fn(&Scenario)) {
    claim(name);
    let (helms, plane) = (need!(tools::helms()), need!(ControlPlane::shared()));
    for (helm, major) in helms.into_iter().zip([3, 4]) {
        println!("{name}, under Helm {major}");
        story(&Scenario::new(plane.clone(), helm, major, name));
    }
}

/// For a story in which Helm's major plays no part.
pub fn under_helm4(name: &str, story: impl Fn(&Scenario)) {
    claim(name);
    let ([_, helm], plane) = (need!(tools::helms()), need!(ControlPlane::shared()));
    story(&Scenario::new(plane, helm, 4, name));
}

/// The shared server restarts whenever no test holds it, so two stories of one name would clash only on some runs.
fn claim(name: &str) {
    static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let is_new = NAMES.lock().unwrap().insert(name.to_owned());
    assert!(is_new, "another story is named {name}");
}

impl Scenario {
    pub fn new(plane: Arc<ControlPlane>, helm: PathBuf, major: u8, name: &str) -> Self {
        let namespace = format!("{name}-{major}");
        plane.kubectl(&["create", "namespace", &namespace]).ok();
        let (project, group) = (plane.project().helm(&helm), format!("{namespace}.example.com"));
        Self { plane, project, namespace, group, is_helm4: major == 4, helm, charts: Cell::new(0) }
    }

    fn next_folder(&self, what: &str) -> String {
        self.charts.set(self.charts.get() + 1);
        format!("{what}-{}", self.charts.get())
    }

    /// Writes the next release of the upstream chart, and gives its folder.
    pub fn upstream(&self, place: Crds, kinds: &[Kind]) -> String {
        let folder = self.next_folder("upstream");
        upstream::write(&self.project, &folder, &format!("{}.0.0", self.charts.get()), &self.group, place, kinds);
        folder
    }

    /// The next upstream release, with its templated CRDs and nothing else.
    pub fn crds_alone(&self, kinds: &[Kind]) -> String {
        let folder = self.upstream(Crds::Templated, kinds);
        std::fs::remove_file(self.project.path(&format!("{folder}/templates/objects.yaml"))).unwrap();
        folder
    }

    /// Packages an upstream chart for [`RELEASE`] in this namespace, and gives the package's chart.
    pub fn package(&self, upstream: &str, flags: &[&str]) -> String {
        let (folder, source) = (self.next_folder("package"), self.project.path("").join(upstream));
        std::fs::create_dir(self.project.path(&folder)).unwrap();
        let init = ["-C", &folder, "init", source.to_str().unwrap(), "--name", RELEASE, "-n", &self.namespace];
        self.project.run(&[&init, flags].concat()).ok();
        format!("{folder}/chart")
    }

    /// A package of the next upstream release, which has these CRDs as templates.
    pub fn package_of(&self, kinds: &[Kind], flags: &[&str]) -> String {
        self.package(&self.upstream(Crds::Templated, kinds), flags)
    }

    /// Changes the `kptfile` beside `chart`, and syncs.
    pub fn edit_kptfile(&self, chart: &str, from: &str, to: &str) -> Run {
        let folder = chart.trim_end_matches("/chart");
        self.project.replace(&format!("{folder}/kptfile"), from, to);
        self.project.run(&["-C", folder, "sync"])
    }

    /// Runs the `kubectl` command that a failure has put in backquotes.
    pub fn follow_advice(&self, failure: &Run) {
        let command = failure.stderr.split('`').find(|part| part.starts_with("kubectl "));
        self.project.exec("sh", &["-c", command.unwrap_or_else(|| panic!("no command in {failure}"))]).ok();
    }

    /// `helm ARGS`, in this namespace.
    pub fn helm(&self, args: &[&str]) -> Run {
        self.project.exec(&self.helm, &[args, &["-n", &self.namespace]].concat())
    }

    pub fn install(&self, chart: &str, flags: &[&str]) -> Run {
        self.helm(&[&["install", RELEASE, chart], flags].concat())
    }

    pub fn upgrade(&self, chart: &str, flags: &[&str]) -> Run {
        self.helm(&[&["upgrade", RELEASE, chart], flags].concat())
    }

    pub fn force_conflicts(&self) -> &'static [&'static str] {
        if self.is_helm4 { &["--force-conflicts"] } else { &[] }
    }

    /// `helm upgrade` with the flags that Flux passes by default.
    pub fn flux_upgrade(&self, release: &str, chart: &str, flags: &[&str]) -> Run {
        self.helm(&[&["upgrade", release, chart, "--take-ownership"], self.force_conflicts(), flags].concat())
    }

    /// `crdpack COMMAND CHART FLAGS`, for this namespace and as JSON.
    pub fn crdpack(&self, command: &str, chart: &str, flags: &[&str]) -> Run {
        self.project.run(&[&[command, chart, "-n", &self.namespace, "--format=json"], flags].concat())
    }

    pub fn crd_name(&self, plural: &str) -> String {
        format!("{plural}.{}", self.group)
    }

    /// The live CRD, or null.
    pub fn crd(&self, plural: &str) -> Value {
        self.plane.get(&["crd", &self.crd_name(plural), "--show-managed-fields"])
    }

    /// The release that the live CRD names.
    pub fn owner(&self, plural: &str) -> Value {
        self.crd(plural)["metadata"]["annotations"]["meta.helm.sh/release-name"].take()
    }

    pub fn has_field(&self, plural: &str, field: &str) -> bool {
        let schema = &self.crd(plural)["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        schema["properties"]["spec"]["properties"].get(field).is_some()
    }

    /// A merge patch, as a controller would make it.
    pub fn patch_crd(&self, plural: &str, patch: &Value) {
        let (name, patch) = (self.crd_name(plural), patch.to_string());
        self.plane.kubectl(&["patch", "crd", &name, "--type=merge", "--field-manager=controller", "-p", &patch]).ok();
    }

    /// Sets a conversion `caBundle` as cert-manager's injector would, and gives it.
    pub fn inject_ca_bundle(&self, plural: &str) -> Value {
        let pem = rcgen::generate_simple_self_signed(["ca".to_owned()]).unwrap().cert.pem();
        let bundle = Value::from(base64::engine::general_purpose::STANDARD.encode(pem));
        self.patch_crd(plural, &json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": bundle}}}}}));
        bundle
    }

    pub fn conversion_client(&self, plural: &str) -> Value {
        self.crd(plural)["spec"]["conversion"]["webhook"]["clientConfig"].take()
    }

    /// Creates a `v1` custom resource, as a user of the operator would.
    pub fn create(&self, kind: &str, name: &str) -> Data<'_> {
        let resource = json!({
            "apiVersion": format!("{}/v1", self.group), "kind": kind,
            "metadata": {"name": name}, "spec": {"size": "large"},
        });
        self.create_object(&format!("{}s", kind.to_lowercase()), &resource)
    }

    pub fn create_object(&self, plural: &str, resource: &Value) -> Data<'_> {
        let path = format!("/apis/{}/namespaces/{}/{plural}", resource["apiVersion"].as_str().unwrap(), self.namespace);
        let mut created = Value::Null;
        eventually("the CRD is served", || {
            let run = self.plane.kubectl_with(&["create", "--raw", &path], &resource.to_string());
            assert!(run.code == Some(0) || run.stderr.contains("NotFound"), "{run}");
            created = serde_json::from_str(&run.stdout).unwrap_or_default();
            run.code == Some(0)
        });
        let group = resource["apiVersion"].as_str().unwrap().split('/').next().unwrap();
        let path = format!("{path}/{}", resource["metadata"]["name"].as_str().unwrap());
        Data { plane: &self.plane, crd: format!("{plural}.{group}"), path, created }
    }
}

/// A custom resource that must not be lost.
pub struct Data<'a> {
    plane: &'a ControlPlane,
    crd: String,
    path: String,
    created: Value,
}

impl Data<'_> {
    /// The very object is there, and its CRD is not being deleted.
    #[track_caller]
    pub fn survives(&self, what: &str) {
        let crd = self.plane.kubectl(&["get", "--raw", &self.crd_path()]);
        assert_eq!(crd.code, Some(0), "{what} deleted the CRD {}", self.crd);
        assert!(crd.json()["metadata"]["deletionTimestamp"].is_null(), "{what} is deleting the CRD {}", self.crd);
        let now = self.plane.kubectl(&["get", "--raw", &self.path]).ok().json();
        assert_eq!(now["metadata"]["uid"], self.created["metadata"]["uid"], "after {what}");
    }

    #[track_caller]
    pub fn is_lost(&self) {
        eventually("the CRD is gone", || self.plane.kubectl(&["get", "--raw", &self.crd_path()]).code != Some(0));
        self.plane.kubectl(&["get", "--raw", &self.path]).exits(1);
    }

    fn crd_path(&self) -> String {
        format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}", self.crd)
    }
}

/// The severity and object of each finding of one check.
#[track_caller]
pub fn found(run: &Run, check: &str) -> Vec<String> {
    let describe = |finding: &Value| {
        let object = finding["object"].as_str().unwrap().trim_start_matches("CustomResourceDefinition/");
        format!("{} {}", finding["severity"].as_str().unwrap(), object.split('.').next().unwrap())
    };
    run.findings(check).iter().map(describe).collect()
}

pub const NOTHING: [&str; 0] = [];
