//! One of the two clusters that a history is played on. Both are on one API server, in a group and namespaces of their own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::api::{Api, CRDS, Write, holds_within, name_of};
use super::charts::{Chart, Charts};
use super::history::{Deploy, History, Installer, NAMES, Policy};
use crate::support::{Run, yaml_documents};

pub const CA_BUNDLE: &str = "/spec/conversion/webhook/clientConfig/caBundle";
pub const LIMITED_USER: &str = "limited";

pub struct Side<'a> {
    /// It is part of the API group and of each namespace.
    pub tag: &'static str,
    pub api: &'a Api,
    pub charts: &'a Charts,
    pub helm: &'a Path,
    pub history: &'a History,
    /// The fields of the one stored object of each CRD, by the CRD's uid.
    stored: BTreeMap<String, BTreeSet<String>>,
}

/// What a side holds, with its tag taken out so that the two compare.
#[derive(Clone, Default)]
pub struct State {
    /// By plural.
    pub crds: BTreeMap<String, Value>,
    /// The names of the ConfigMaps, which stand for all other objects.
    pub others: BTreeSet<String>,
    /// What users would miss: `PLURAL`, `PLURAL.FIELD` and `PLURAL/caBundle`.
    pub data: BTreeSet<String>,
}

impl<'a> Side<'a> {
    pub fn new(tag: &'static str, api: &'a Api, charts: &'a Charts, helm: &'a Path, history: &'a History) -> Self {
        Self { tag, api, charts, helm, history, stored: BTreeMap::new() }
    }

    pub fn group(&self) -> String {
        format!("{}.test", self.tag)
    }

    pub fn namespace(&self, release: &str) -> String {
        format!("{}-{release}", self.tag)
    }

    fn untagged(&self, object: &Value) -> Value {
        serde_json::from_str(&object.to_string().replace(self.tag, "side")).unwrap()
    }

    fn live_crds(&self) -> Vec<Value> {
        self.api.settled_crds().into_iter().filter(|crd| crd["spec"]["group"] == self.group()).collect()
    }

    pub fn state(&self) -> State {
        let mut state = State::default();
        for crd in self.live_crds() {
            let plural = plural_of(&crd).to_owned();
            if let Some(stored) = self.stored.get(crd["metadata"]["uid"].as_str().unwrap()) {
                // A field that the schema lacks goes at the object's next write.
                let kept = stored.iter().filter(|field| fields_of(&crd).contains(field.as_str()));
                state.data.extend(kept.map(|field| format!("{plural}.{field}")).chain([plural.clone()]));
            }
            state.data.extend(crd.pointer(CA_BUNDLE).map(|_| format!("{plural}/caBundle")));
            state.crds.insert(plural, self.untagged(&crd));
        }
        for object in self.api.list("/api/v1/configmaps") {
            let is_ours = object["metadata"]["namespace"].as_str().unwrap().starts_with(self.tag);
            if is_ours && !name_of(&object).starts_with("crdpack.") {
                state.others.insert(name_of(&object).to_owned());
            }
        }
        state
    }

    /// Gives each CRD an object that sets the fields which users use, as far as its schema has them.
    pub fn store_objects(&mut self) {
        for crd in self.live_crds() {
            let mut fields = fields_of(&crd);
            fields.retain(|field| self.history.used.contains(field));
            let fields: BTreeSet<String> = fields.into_iter().map(str::to_owned).collect();
            let uid = crd["metadata"]["uid"].as_str().unwrap().to_owned();
            if self.stored.get(&uid) == Some(&fields) {
                continue;
            }
            let version = format!("{}/{}", self.group(), storage_version(&crd)["name"].as_str().unwrap());
            let spec: Value = fields.iter().map(|field| (field.clone(), "set")).collect();
            let kind = &crd["spec"]["names"]["kind"];
            let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": "mine"}, "spec": spec});
            let collection = format!("/apis/{version}/namespaces/default/{}", plural_of(&crd));
            // An apply, because the API server delays a create that closely follows its CRD. It may also serve by the
            // earlier schema for a moment.
            let mut answer = Err(Value::Null);
            let is_stored = holds_within(Duration::from_secs(30), || {
                answer = self.api.write(Write::Apply, &collection, "user", &object);
                answer.as_ref().is_ok_and(|stored| fields.iter().all(|field| stored["spec"][field] == "set"))
            });
            assert!(is_stored, "cannot store {object}: {answer:?}");
            self.stored.insert(uid, fields);
        }
    }

    pub fn create_by_hand(&self, release: usize) {
        self.api.replace_crd("kubectl-create", self.history.family.plain_widgets(release, &self.group()));
    }

    pub fn replace(&self) {
        for mut crd in self.live_crds() {
            crd["metadata"] = json!({"name": name_of(&crd)});
            self.api.replace_crd("kubectl-replace", crd);
        }
    }

    pub fn inject(&self, bundle: &str) {
        for crd in self.live_crds().iter().filter(|crd| crd["spec"]["conversion"]["strategy"] == "Webhook") {
            let conversion = json!({"webhook": {"clientConfig": {"caBundle": bundle}}});
            let patch = json!({"metadata": {"name": name_of(crd)}, "spec": {"conversion": conversion}});
            self.api.write(Write::Merge, CRDS, "cainjector", &patch).unwrap();
        }
    }

    pub fn helm(&self, release: &str, args: &[&str]) -> Run {
        self.charts.project.exec(self.helm, &[args, &["-n", &self.namespace(release)]].concat())
    }

    /// Helm's records of a release, oldest first.
    fn revisions(&self, release: &str) -> Vec<Value> {
        let decode = |secret: Value| {
            let gzip = STANDARD.decode(STANDARD.decode(secret["data"]["release"].as_str().unwrap()).unwrap()).unwrap();
            serde_json::from_reader(std::io::BufReader::new(GzDecoder::new(&gzip[..]))).unwrap()
        };
        let secrets = self.api.list(&format!("/api/v1/namespaces/{}/secrets", self.namespace(release)));
        let mut revisions: Vec<Value> = secrets.into_iter().map(decode).collect();
        revisions.sort_by_key(|revision| revision["version"].as_u64());
        revisions
    }

    pub fn is_installed(&self, release: &str) -> bool {
        !self.revisions(release).is_empty()
    }

    /// The plurals of the CRDs in each revision's manifest, oldest first, and whether that was a package's.
    pub fn manifests(&self, release: &str) -> Vec<(BTreeSet<String>, bool)> {
        let read = |revision: Value| {
            let crds = crds_in(revision["manifest"].as_str().unwrap());
            let is_package = revision["chart"]["templates"].to_string().contains("crdpack-keeper");
            (crds.iter().map(|crd| plural_of(crd).to_owned()).collect(), is_package)
        };
        self.revisions(release).into_iter().map(read).collect()
    }

    /// The CRDs that Helm renders for a chart with no cluster, `crds/` included.
    pub fn rendered_crds(&self, chart: &Chart, deploy: &Deploy) -> BTreeMap<String, Value> {
        let values = deploy.values(&chart.prefix);
        let run = self.helm(deploy.name, &["template", deploy.name, &chart.path, "--include-crds", &values]).ok();
        crds_in(&run.stdout).iter().map(|crd| (plural_of(crd).to_owned(), self.untagged(crd))).collect()
    }

    /// helm-controller's step before Helm. It shares one field manager with the Helm inside it.
    pub fn write_crds_folder(&self, chart: &Chart, deploy: &Deploy) {
        let Installer::Flux(policy @ (Policy::Create | Policy::CreateReplace)) = self.history.installer else { return };
        let values = deploy.values(&chart.prefix);
        let keeper_off = "--set=crdpack.keeper=false";
        let args = ["template", deploy.name, &chart.path, "--include-crds", &values, keeper_off];
        let stream = self.helm(deploy.name, &args).ok().stdout;
        let files =
            stream.split("# Source: ").filter(|file| file.lines().next().unwrap_or_default().contains("/crds/"));
        for crd in files.flat_map(|file| crds_in(&format!("# {file}"))) {
            // The API server may refuse it, as for a stored version. Flux then fails, and Helm's turn shows no less.
            match (policy, self.history.is_helm4) {
                (_, true) => drop(self.api.write(Write::Apply, CRDS, "helm", &crd)),
                (Policy::CreateReplace, false) => self.api.replace_crd("helm", crd),
                (_, false) => drop(self.api.write(Write::Create, CRDS, "helm", &crd)),
            }
        }
    }

    /// One try. Gives Helm's or the API server's error.
    pub fn deploy(&self, chart: &Chart, deploy: &Deploy, flags: &[&str]) -> Result<(), String> {
        let values = deploy.values(&chart.prefix);
        let mut args = vec![deploy.name, &chart.path, &values];
        if self.history.installer == Installer::ArgoCd {
            let with_crds = (!flags.contains(&"--skip-crds")).then_some("--include-crds");
            args.extend(flags.iter().copied().chain(with_crds));
            let run = self.helm(deploy.name, &[&["template"], &args[..]].concat());
            return if run.code == Some(0) { self.sync(deploy.name, &run.stdout) } else { Err(run.stderr) };
        }
        let verb: &[&str] = if self.is_installed(deploy.name) { &["upgrade", "--reset-values"] } else { &["install"] };
        args.push("--disable-openapi-validation");
        if let Installer::Flux(_) = self.history.installer {
            args.extend(["--skip-crds", "--take-ownership"]);
            args.extend(self.history.is_helm4.then_some("--force-conflicts"));
        }
        let run = self.helm(deploy.name, &[verb, &args, flags].concat());
        if run.code == Some(0) { Ok(()) } else { Err(run.stderr) }
    }

    /// As Argo CD syncs: of two copies of an object the last counts, and it prunes all but CRDs.
    fn sync(&self, release: &str, stream: &str) -> Result<(), String> {
        let objects: BTreeMap<String, Value> =
            objects_in(stream).into_iter().map(|object| (name_of(&object).to_owned(), object)).collect();
        let config_maps = format!("/api/v1/namespaces/{}/configmaps", self.namespace(release));
        self.api.delete(&config_maps);
        for object in objects.values() {
            let collection = if object["kind"] == "ConfigMap" { &config_maps } else { CRDS };
            self.api.write(Write::Apply, collection, "argocd", object).map_err(|refusal| refusal.to_string())?;
        }
        Ok(())
    }

    /// Namespaces, and the rights that upstream's chart needs in them.
    pub fn prepare(api: &Api, tag: &str) {
        const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
        let grant = |collection: &str, kind: &str, rules: Value| {
            let role = json!({"metadata": {"name": tag}, "rules": rules});
            api.write(Write::Create, &format!("{collection}s"), "test", &role).unwrap();
            let subjects = json!([{"kind": "User", "name": LIMITED_USER}]);
            let binding =
                json!({"metadata": {"name": tag}, "subjects": subjects, "roleRef": {"kind": kind, "name": tag}});
            api.write(Write::Create, &format!("{collection}bindings"), "test", &binding).unwrap();
        };
        let verbs = ["get", "create", "patch", "update", "delete"];
        let crds = json!([{"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": verbs}]);
        grant(&format!("{RBAC}/clusterrole"), "ClusterRole", crds);
        for namespace in NAMES.map(|name| format!("{tag}-{name}")) {
            api.write(Write::Create, "/api/v1/namespaces", "test", &json!({"metadata": {"name": namespace}})).unwrap();
            let objects = json!({"apiGroups": [""], "resources": ["configmaps", "services"], "verbs": verbs});
            let records = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]});
            grant(&format!("{RBAC}/namespaces/{namespace}/role"), "Role", json!([objects, records]));
        }
    }

    pub fn clear_namespaces(&self) {
        for namespace in NAMES.map(|name| self.namespace(name)) {
            for plural in ["secrets", "configmaps"] {
                self.api.delete(&format!("/api/v1/namespaces/{namespace}/{plural}"));
            }
        }
    }
}

fn objects_in(stream: &str) -> Vec<Value> {
    let unwrap = |object: Value| object["items"].as_array().cloned().unwrap_or(vec![object]);
    yaml_documents(stream).into_iter().flat_map(unwrap).collect()
}

fn crds_in(stream: &str) -> Vec<Value> {
    objects_in(stream).into_iter().filter(|object| object["kind"] == "CustomResourceDefinition").collect()
}

fn plural_of(crd: &Value) -> &str {
    crd["spec"]["names"]["plural"].as_str().unwrap()
}

fn storage_version(crd: &Value) -> &Value {
    crd["spec"]["versions"].as_array().unwrap().iter().find(|version| version["storage"] == true).unwrap()
}

pub fn fields_of(crd: &Value) -> BTreeSet<&str> {
    let spec = &storage_version(crd)["schema"]["openAPIV3Schema"]["properties"]["spec"];
    spec["properties"].as_object().into_iter().flatten().map(|(field, _)| field.as_str()).collect()
}
