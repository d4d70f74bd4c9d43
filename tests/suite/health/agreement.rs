//! For every CRD of the corpus, the Lua, the CEL and `status` agree on seeded statuses.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Map, Value, json};

use super::engines::{Checks, key_of};
use super::{list, object, verdicts};
use crate::support::corpus::{Corpus, set_flags};
use crate::support::{Project, tools, yaml_documents};

const CASES_PER_KIND: usize = 24;

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, sides: usize) -> usize {
        self.0.next_u32() as usize % sides
    }

    /// One of the words; `-` is the empty string.
    fn word(&mut self, words: &str) -> Value {
        let words: Vec<&str> = words.split(' ').collect();
        words[self.below(words.len())].trim_matches('-').into()
    }

    /// A value that the schema allows, in which any field may be missing.
    fn value(&mut self, name: &str, schema: &Value, depth: usize) -> Value {
        if let Some(allowed) = schema["enum"].as_array() {
            return allowed[self.below(allowed.len())].clone();
        }
        match schema["type"].as_str().unwrap_or_default() {
            _ if schema["nullable"] == true && self.below(3) == 0 => Value::Null,
            "integer" if name.ends_with("Generation") => [2, 2, 2, 2, 1][self.below(5)].into(),
            _ if name.ends_with("Generation") => self.word("2 2 2 1 5d8f9c -"),
            "integer" | "number" => self.below(3).into(),
            "boolean" => (self.below(3) > 0).into(),
            "array" => (0..self.below(3)).map(|_| self.value(name, &schema["items"], depth)).collect(),
            "object" => {
                let mut map = Map::new();
                for (name, field) in schema["properties"].as_object().into_iter().flatten().filter(|_| depth < 4) {
                    if self.below(10) < if matches!(name.as_str(), "conditions" | "type" | "status") { 9 } else { 5 } {
                        map.insert(name.clone(), self.value(name, field, depth + 1));
                    }
                }
                map.into()
            }
            _ => self.word(match name {
                "type" => {
                    "Ready Ready Ready Available Healthy Synced Reconciled Degraded Paused Progressing Active Other \
                     TLSReady PodsNotReady BackupFailed"
                }
                "status" if depth > 1 => "True True True False Unknown Healthy",
                "reason" => {
                    "Done Creating ReconcileError ReconcilePaused NewReplicaSetAvailable ApplyFailed WaitingForPods -"
                }
                _ => "Ready green Running Failed red Paused Pending CreateFailed - -",
            }),
        }
    }
}

/// Every distinct CRD, in sets that have each kind once: a kind's schema differs between releases.
fn corpus_crds(corpus: &Corpus, project: &Project) -> Vec<Vec<Value>> {
    let mut streams =
        vec![std::fs::read_to_string(corpus.path("crds/secretsmanager.aws.crossplane.io_secrets.yaml")).unwrap()];
    corpus.unpack("crds/provider-aws-package-crds", &project.path("../aws"));
    streams.extend(
        project
            .snapshot("../aws")
            .into_iter()
            .filter(|(name, _)| name.ends_with(".yaml"))
            .map(|(_, bytes)| String::from_utf8(bytes).unwrap()),
    );
    for chart in corpus.charts().iter().filter(|chart| !chart.crds.is_empty() || !chart.crds_off_by_default.is_empty())
    {
        let mut args = vec!["template", "x", chart.path.to_str().unwrap(), "--include-crds", "--kube-version=1.34.0"];
        args.extend(set_flags(chart.set_required.iter().chain(&chart.set_all_crds)));
        streams.push(project.exec("helm", &args).ok().stdout);
    }
    let documents = streams.iter().flat_map(|stream| stream.split("\n---"));
    let crds = documents.filter(|text| text.contains("\nkind: CustomResourceDefinition")).flat_map(yaml_documents);

    let mut by_name: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for mut crd in crds.filter(|crd| crd["spec"]["versions"].is_array()) {
        // Of a spec, only switches bear on health, and the rest is megabytes.
        for version in crd["spec"]["versions"].as_array_mut().unwrap() {
            if let Some(Value::Object(fields)) =
                version.pointer_mut("/schema/openAPIV3Schema/properties/spec/properties")
            {
                fields.retain(|_, field| field["type"] == "boolean");
            }
        }
        let variants = by_name.entry(crd["metadata"]["name"].to_string()).or_default();
        if variants.iter().all(|known| known["spec"] != crd["spec"]) {
            variants.push(crd);
        }
    }
    let sets = (0..).map(|place| by_name.values().filter_map(|variants| variants.get(place).cloned()).collect());
    sets.take_while(|set: &Vec<Value>| !set.is_empty()).collect()
}

/// The first two have no status and an empty one.
fn resources_of(crd: &Value, dice: &mut Dice) -> Vec<Value> {
    let versions = crd["spec"]["versions"].as_array().unwrap();
    let version = versions.iter().find(|version| version["storage"] == true).unwrap();
    let api_version = format!("{}/{}", crd["spec"]["group"].as_str().unwrap(), version["name"].as_str().unwrap());
    let resource = |status| object(&api_version, crd["spec"]["names"]["kind"].as_str().unwrap(), "x", status);
    let schemas = &version["schema"]["openAPIV3Schema"]["properties"];
    let mut resources = vec![resource(Value::Null), resource(json!({}))];
    while resources.len() < CASES_PER_KIND && schemas["status"]["type"] == "object" {
        let mut drawn = resource(dice.value("", &schemas["status"], 0));
        match dice.below(12) {
            0 => drawn["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z".into(),
            1..4 if schemas["spec"]["type"] == "object" => drawn["spec"] = dice.value("", &schemas["spec"], 0),
            _ => {}
        }
        resources.push(drawn);
    }
    resources
}

#[test]
fn lua_cel_and_status_agree_on_every_crd_of_the_corpus() {
    let (corpus, _) = (need!(Corpus::with(&["charts/", "crds/"])), need!(tools::program("helm")));
    let project = Project::new();
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &[8; 32]));
    let (mut healths, mut kinds) = (BTreeMap::new(), BTreeSet::new());
    for crds in corpus_crds(&corpus, &project) {
        project.write("crds.json", list(&crds));
        let checks = Checks::generate(&project, "crds.json");
        let resources: Vec<Value> = crds.iter().flat_map(|crd| resources_of(crd, &mut dice)).collect();
        for (resource, verdict) in resources.iter().zip(verdicts(&project, &["crds.json"], &resources)) {
            if resource["status"].as_object().is_none_or(Map::is_empty) {
                assert_ne!(verdict["health"], "Healthy", "{resource}");
            }
            if checks.covers(resource) {
                checks.assert_agree(resource, &verdict);
                *healths.entry(verdict["health"].as_str().unwrap().to_owned()).or_insert(0) += 1;
                kinds.insert(key_of(resource));
            }
        }
    }
    assert!(kinds.len() > 280, "{}", kinds.len());
    for health in ["Healthy", "Progressing", "Degraded", "Suspended"] {
        assert!(healths[health] > 100, "{healths:?}");
    }
}
