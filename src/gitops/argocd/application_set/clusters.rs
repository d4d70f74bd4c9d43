//! The cluster generator: a set of parameters for each cluster Secret, and for the cluster that Argo CD runs in.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::generators::Generators;
use super::template::normalized;
use crate::gitops::argocd::{LOCAL_CLUSTER, LOCAL_SERVER, is_zero};
use crate::gitops::declared::{Obstacle, data_of, is_encrypted};
use crate::k8s::{Lookup, Object, selector};
use crate::util::error::problem;

const PASS_THEM: &str =
    "pass Argo CD's cluster Secrets with --existing; they need only their labels, `name` and `server`";

impl Generators<'_> {
    pub(super) fn clusters(&mut self, clusters: &Value) -> Result<Vec<Value>, Obstacle> {
        let is_selected = |object: &&Object| {
            object.is("", "Secret")
                && object.labels()["argocd.argoproj.io/secret-type"] == "cluster"
                && selector::selects(&clusters["selector"], object.labels())
        };
        let secrets: Vec<&Object> = self.environment.cluster().iter().filter(is_selected).collect();
        let mut by_name = BTreeMap::new();
        for secret in &secrets {
            if !is_encrypted(secret) || !["name", "server"].iter().any(|key| is_hidden(secret, key)) {
                by_name.insert(field(secret, "name"), self.parameters(secret));
            } else if !secrets.iter().any(|copy| copy.name() == secret.name() && !is_encrypted(copy)) {
                let cause = format!("the cluster Secret {} is encrypted", secret.name());
                return Err(Obstacle::Unknown(problem(cause, PASS_THEM)));
            }
        }
        let mut all: Vec<Value> = by_name.into_values().collect();
        // Without a Secret, the local cluster has no labels, and no selector takes it.
        if is_zero(&clusters["selector"]) && all.iter().all(|cluster| cluster["server"] != LOCAL_SERVER) {
            all.push(
                json!({"name": LOCAL_CLUSTER, "nameNormalized": LOCAL_CLUSTER, "server": LOCAL_SERVER, "project": ""}),
            );
        }
        if all.is_empty() {
            let cause = format!("no known cluster matches the selector {}", clusters["selector"]);
            self.unmatched.insert((cause, PASS_THEM));
        }
        self.templates.add_values(&clusters["values"], &mut all)?;
        Ok(if clusters["flatList"] == true { vec![json!({"clusters": all})] } else { all })
    }

    fn parameters(&self, secret: &Object) -> Value {
        let name = field(secret, "name");
        let mut parameters = json!({"nameNormalized": normalized(&name), "name": name});
        for key in ["server", "project"] {
            parameters[key] = field(secret, key).into();
        }
        let mut metadata = json!({});
        for key in ["annotations", "labels"] {
            let pairs = secret.at(&["metadata", key]);
            if pairs.entries().next().is_some() {
                metadata[key] = pairs.clone();
            }
        }
        self.templates.set(&mut parameters, "metadata", metadata);
        parameters
    }
}

fn is_hidden(secret: &Object, key: &str) -> bool {
    ["data", "stringData"].iter().any(|field| secret.value[field][key].text().starts_with("ENC["))
}

fn field(secret: &Object, key: &str) -> String {
    String::from_utf8_lossy(&data_of(secret, key).ok().flatten().unwrap_or_default()).into_owned()
}
