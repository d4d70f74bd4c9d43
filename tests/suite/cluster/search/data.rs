//! The users' data: one object of each CRD, which uses every field. Finds what of it has been lost.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};

use super::api::{Api, Write, holds_within, name_of, wait_until};
use super::charts::GROUP;

pub const CA_BUNDLE: &str = "/spec/conversion/webhook/clientConfig/caBundle";

#[derive(Debug, Clone, PartialEq)]
pub enum Item {
    Object,
    Field(String),
    CaBundle,
}

pub struct Lost {
    pub item: Item,
    /// The CRD as it was before.
    pub crd: Value,
}

struct Stored {
    crd: Value,
    object: Value,
}

/// By the name of the CRD.
#[derive(Default)]
pub struct Data(BTreeMap<String, Stored>);

impl Data {
    /// Gives what has gone since the last call, and then stores an object with every field of each live CRD.
    pub fn check_and_fill(&mut self, api: &Api) -> Vec<Lost> {
        let (mut before, mut lost) = (std::mem::take(&mut self.0), Vec::new());
        for crd in api.settled_crds() {
            let mut intact = None;
            if let Some(stored) = before.remove(name_of(&crd)) {
                let missing = stored.missing(api, &crd);
                if missing.is_empty() && fields_of(&stored.crd) == fields_of(&crd) {
                    intact = Some(stored.object);
                }
                lost.extend(missing.into_iter().map(|item| Lost { item, crd: stored.crd.clone() }));
            }
            let object = intact.unwrap_or_else(|| store(api, &crd));
            self.0.insert(name_of(&crd).to_owned(), Stored { crd, object });
        }
        lost.extend(before.into_values().map(|stored| Lost { item: Item::Object, crd: stored.crd }));
        lost
    }
}

impl Stored {
    fn missing(&self, api: &Api, crd: &Value) -> Vec<Item> {
        if crd["metadata"]["uid"] != self.crd["metadata"]["uid"] {
            return vec![Item::Object];
        }
        let (had, has) = (fields_of(&self.crd), fields_of(crd));
        let is_read = |object: &Value, field: &str| object["spec"][field] == self.object["spec"][field];
        let mut object = Value::Null;
        // The API server may serve by an earlier schema for a moment.
        holds_within(Duration::from_secs(20), || {
            object = api.get(&format!("{}/mine", collection(crd))).unwrap_or_default();
            had.intersection(&has).all(|field| is_read(&object, field))
        });
        if object["metadata"]["uid"] != self.object["metadata"]["uid"] {
            return vec![Item::Object];
        }
        // A field that the schema lacks goes at the object's next write.
        let gone = had.iter().filter(|field| !has.contains(*field) || !is_read(&object, field));
        let mut missing: Vec<Item> = gone.map(|field| Item::Field((*field).to_owned())).collect();
        if self.crd.pointer(CA_BUNDLE).is_some_and(|bundle| crd.pointer(CA_BUNDLE) != Some(bundle)) {
            missing.push(Item::CaBundle);
        }
        missing
    }
}

/// Applies rather than creates: the API server delays by two seconds a create that closely follows its CRD.
fn store(api: &Api, crd: &Value) -> Value {
    let spec: Value = fields_of(crd).into_iter().map(|field| (field, format!("my {field}"))).collect();
    let kind = &crd["spec"]["names"]["kind"];
    let wanted = json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": {"name": "mine"}, "spec": spec});
    let mut stored = Value::Null;
    wait_until("an object is stored", || {
        stored = api.write(Write::Apply, &collection(crd), "user", &wanted).unwrap_or_default();
        fields_of(crd).iter().all(|field| stored["spec"][field] == spec[field])
    });
    stored
}

fn collection(crd: &Value) -> String {
    format!("/apis/{GROUP}/v1/namespaces/default/{}", crd["spec"]["names"]["plural"].as_str().unwrap())
}

pub fn fields_of(crd: &Value) -> BTreeSet<&str> {
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    spec["properties"].as_object().unwrap().keys().map(String::as_str).collect()
}

pub fn is_kept(crd: &Value) -> bool {
    crd["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
}

pub fn namesake<'a>(crds: &'a [Value], crd: &Value) -> Option<&'a Value> {
    crds.iter().find(|other| name_of(other) == name_of(crd))
}
