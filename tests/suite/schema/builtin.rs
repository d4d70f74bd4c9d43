//! Objects of Kubernetes' own kinds, against their published schemas and against a real API server.

use std::collections::BTreeSet;

use rayon::prelude::*;
use reqwest::Certificate;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use super::verify;
use crate::support::control_plane::ControlPlane;
use crate::support::corpus::{Corpus, set_flags};
use crate::support::random::Random;
use crate::support::{Project, Run, tools, yaml_documents};

const INVALID: &str = "object-invalid";

fn deployment(template: &str, container: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: a}}\nspec:\n  selector: {{matchLabels: {{a: b}}}}\n  \
         template:\n    {template}\n    spec: {{containers: [{{name: a, {container}}}]}}\n"
    )
}

const LABELLED: &str = "metadata: {labels: {a: b}}";

fn verify_for(version: &str, manifest: &str) -> Run {
    let args = ["verify", "--manifests=a.yaml", "--format=json", "--kube-version", version];
    Project::new().file("a.yaml", manifest).run(&args)
}

#[test]
fn a_misplaced_field_is_told_where_it_belongs() {
    let outside = deployment(&format!("{LABELLED}\n    annotations: {{team: pottery}}"), "image: a");
    verify(&[&outside], &[]).exits(1).finds_one(INVALID, "error", "belongs in spec.template.metadata");
    let inside = deployment("metadata: {labels: {a: b}, annotations: {team: pottery}}", "image: a");
    verify(&[&inside], &[]).ok().finds_no(INVALID);

    let policy = "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: out}\n\
                  spec: {podSelector: {}, egress: [{to: [{namespaceSelector: {}, ports: [{port: 7000}]}]}]}";
    verify(&[policy], &[]).finds_one(INVALID, "error", "belongs in spec.egress[0]");
}

#[test]
fn types_quantities_and_required_fields_are_checked() {
    for (container, words) in [
        ("imagePullPolicy: Always", "image is required"),
        ("image: ''", "image must have at least 1 character"),
        ("image: a, imagePulPolicy: Always", "did you mean `imagePullPolicy`?"),
        ("image: a, ports: [{containerPort: '80'}]", "must be an integer, not a string"),
        ("image: a, resources: {limits: {memory: 2GB}}", "must be a quantity"),
    ] {
        verify(&[&deployment(LABELLED, container)], &[]).finds_one(INVALID, "error", words);
    }
    let fine = "image: a, env: null, args: [null], resources: {limits: {cpu: 0.5, memory: 2Gi}}";
    verify(&[&deployment(LABELLED, fine)], &[]).finds_no(INVALID);
}

#[test]
fn a_kubernetes_past_the_tables_gets_notes_and_no_error() {
    let unknown = deployment(LABELLED, "image: a, teleport: true");
    verify_for("1.37", &unknown).exits(1).finds_no("api-removed");
    let later = verify_for("1.99", &unknown).ok();
    later.finds_one(INVALID, "note", "teleport");
    later.finds_one("api-removed", "note", "by 1.99 is not checked");
}

#[test]
fn a_version_that_never_was_is_an_error() {
    for version in ["apps/v2", "apps/v1beta3", "v1", "batch/v1"] {
        let run = verify(&[&deployment(LABELLED, "image: a").replace("apps/v1", version)], &[]).exits(1);
        assert_eq!(run.finds_one("api-removed", "error", version)["help"], "write its apiVersion as apps/v1");
    }
    let alpha = "apiVersion: scheduling.k8s.io/v1alpha1\nkind: Workload\nmetadata: {name: a}";
    verify(&[alpha], &[]).finds_one("api-removed", "note", "Workload");
}

struct Oracle {
    plane: ControlPlane,
    client: Client,
}

impl Oracle {
    fn start() -> Option<Self> {
        let plane = ControlPlane::start()?;
        let authority = Certificate::from_pem_bundle(&std::fs::read(plane.authority()).unwrap()).unwrap();
        let client = Client::builder().no_proxy().tls_certs_only(authority).timeout(None).build().unwrap();
        Some(Self { plane, client })
    }

    /// Where objects like this one are created, if the server has its kind.
    fn collection(&self, object: &Value) -> Option<String> {
        let version = object["apiVersion"].as_str()?;
        let api = format!("{}/{}/{version}", self.plane.url(), if version == "v1" { "api" } else { "apis" });
        let listed = self.client.get(&api).bearer_auth(self.plane.admin_token()).send().unwrap().text().unwrap();
        let listed: Value = serde_json::from_str(&listed).ok()?;
        let resource = listed["resources"].as_array()?.iter().find(|resource| resource["kind"] == object["kind"])?;
        let within = if resource["namespaced"] == true { "/namespaces/default" } else { "" };
        Some(format!("{api}{within}/{}", resource["name"].as_str()?))
    }

    /// Why a strict dry run refuses it.
    fn refusal(&self, collection: &str, object: &Value) -> Option<String> {
        let request = self.client.post(format!("{collection}?dryRun=All&fieldValidation=Strict"));
        let request = request.bearer_auth(self.plane.admin_token()).header("Content-Type", "application/json");
        let answer = request.body(object.to_string()).send().unwrap();
        let is_taken = answer.status().is_success() || answer.status() == reqwest::StatusCode::CONFLICT;
        (!is_taken).then(|| answer.text().unwrap())
    }
}

/// The places of the objects in which `verify` finds an error that an API server should find.
fn refused_by_verify(objects: &[&Value]) -> BTreeSet<usize> {
    // Mutants share their names, and the checks that follow references try every match.
    let placed: Vec<(usize, &Value)> = objects.iter().copied().enumerate().collect();
    placed.par_chunks(250).flat_map_iter(refused_among).collect()
}

fn refused_among(objects: &[(usize, &Value)]) -> BTreeSet<usize> {
    let document = |(place, object): &(usize, &Value)| format!("---\n# Source: chart/templates/{place}\n{object:#}\n");
    let stream: String = objects.iter().map(document).collect();
    let run = Project::new().file("all.yaml", stream).run(&["verify", "--manifests=all.yaml", "--format=json"]);
    let errors = [run.findings(INVALID), run.findings("name-too-long")].concat();
    let place = |it: &Value| it["locations"][0]["file"].as_str().unwrap().rsplit('/').next().unwrap().parse().unwrap();
    errors.iter().filter(|finding| finding["severity"] == "error").map(place).collect()
}

/// Each field, as the pointer to its map and its key.
fn fields(value: &Value, pointer: &str, found: &mut Vec<(String, String)>) {
    for (key, child) in value.as_object().into_iter().flatten() {
        if !(pointer.is_empty() && ["apiVersion", "kind"].contains(&key.as_str())) {
            found.push((pointer.to_owned(), key.clone()));
            fields(child, &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), found);
        }
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        fields(item, &format!("{pointer}/{index}"), found);
    }
}

/// The object with one field renamed, moved, retyped or removed, and a description of that.
fn mutate(object: &Value, random: &mut Random) -> (Value, String) {
    let mut all = Vec::new();
    fields(object, "", &mut all);
    let (parent, key) = &all[random.below(all.len())];
    let mut mutant = object.clone();
    let value = mutant.pointer_mut(parent).unwrap().as_object_mut().unwrap().shift_remove(key).unwrap();
    let change = match random.below(4) {
        0 => {
            mutant.pointer_mut(parent).unwrap()[format!("{key}x")] = value;
            "renamed".to_owned()
        }
        1 => {
            let mut maps = Vec::new();
            fields(&mutant, "", &mut maps);
            let target = if maps.is_empty() { "" } else { &maps[random.below(maps.len())].0 };
            mutant.pointer_mut(target).unwrap()[key] = value;
            format!("moved to {target}")
        }
        2 => {
            let others = [json!("text"), json!(7), json!(true), json!(["text"]), json!({"a": "b"})];
            let other = others[random.below(others.len())].clone();
            mutant.pointer_mut(parent).unwrap()[key] = other.clone();
            format!("set to {other}")
        }
        _ => "removed".to_owned(),
    };
    (mutant, format!("{} {parent}/{key} {change}", object["kind"]))
}

#[test]
fn verify_agrees_with_a_strict_dry_run_on_mutants_of_real_objects() {
    let (corpus, helm) = (need!(Corpus::with(&["charts/"])), need!(tools::program("helm")));
    let oracle = need!(Oracle::start());
    let render = |chart: &crate::support::corpus::CorpusChart| {
        let args = ["template", "demo", chart.path.to_str().unwrap(), "-n=default", "--no-hooks"];
        let run = Project::new().exec(&helm, &[&args[..], &set_flags(&chart.set_required)].concat());
        let documents = run.stdout.split("\n---").filter(|text| !text.contains("kind: CustomResourceDefinition"));
        documents.flat_map(yaml_documents).collect::<Vec<_>>()
    };
    let mut originals: Vec<(String, Value)> = Vec::new();
    for object in corpus.one_release_of_each().par_iter().flat_map_iter(render).collect::<Vec<_>>() {
        let collection = oracle.collection(&object).filter(|collection| oracle.refusal(collection, &object).is_none());
        originals.extend(collection.map(|collection| (collection, object)));
    }
    assert!(originals.len() > 200, "{}", originals.len());

    let number = |name: &str, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = Random(number("CRDPACK_SEED", 1));
    let mut mutants = Vec::new();
    for _ in 0..number("CRDPACK_MUTANTS", 1500) {
        // Workloads have most of the fields, and are few.
        let picks = [(); 2].map(|()| &originals[random.below(originals.len())]);
        let (collection, object) =
            picks.into_iter().max_by_key(|(_, object)| object["spec"].to_string().len()).unwrap();
        mutants.push((collection, mutate(object, &mut random)));
    }
    assert_eq!(refused_by_verify(&Vec::from_iter(originals.iter().map(|(_, object)| object))), BTreeSet::new());
    let ours = refused_by_verify(&Vec::from_iter(mutants.iter().map(|(_, (mutant, _))| mutant)));
    let theirs: Vec<_> =
        mutants.par_iter().map(|(collection, (mutant, _))| oracle.refusal(collection, mutant)).collect();

    let (mut missed, mut false_alarms) = (0, Vec::new());
    for (place, ((_, (_, change)), refusal)) in mutants.iter().zip(&theirs).enumerate() {
        match (ours.contains(&place), refusal) {
            (true, None) => false_alarms.push(change),
            (false, Some(refusal)) => {
                missed += 1;
                println!("missed: {change}: {refusal:.400}");
            }
            _ => {}
        }
    }
    let refused = theirs.iter().flatten().count();
    println!(
        "{} mutants of {} objects; the server refused {refused}, of which {missed} were missed",
        mutants.len(),
        originals.len()
    );
    assert!(false_alarms.is_empty(), "the server takes {false_alarms:#?}");
    assert!(refused * 3 > mutants.len() && missed * 10 <= refused, "missed {missed} of {refused}");
}

/// The published schemas require fields that the server can do without.
#[test]
fn what_the_server_takes_without_a_required_field_is_no_error() {
    let oracle = need!(Oracle::start());
    let pod = "{imagePullSecrets: [{}], securityContext: {sysctls: [{name: net.ipv4.tcp_syncookies}]}, restartPolicy: Never, \
        affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}}, containers: [{name: a, \
        image: a, lifecycle: {preStop: {sleep: {}}}, livenessProbe: {httpGet: {port: 1, httpHeaders: [{name: a}]}}}]}";
    let objects = yaml_documents(&format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: a}}, spec: {{podFailurePolicy: {{}}, template: {{spec: {pod}}}}}}}\n---\n\
         {{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {{name: a}}}}\n---\n\
         {{apiVersion: v1, kind: LimitRange, metadata: {{name: a}}, spec: {{}}}}\n---\n\
         {{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: a}}, status: {{conditions: [{{}}]}}, \
           spec: {{dataSource: {{}}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1}}}}}}}}"
    ));
    for object in &objects {
        assert_eq!(oracle.refusal(&oracle.collection(object).unwrap(), object), None);
    }
    assert_eq!(refused_by_verify(&Vec::from_iter(&objects)), BTreeSet::new());
}
