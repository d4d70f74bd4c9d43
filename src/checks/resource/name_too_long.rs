//! `name-too-long`: a name or a label that is longer than Kubernetes allows.

use serde_json::Value;

use crate::checks::Release;
use crate::crd::schema::{Cause, Violation};
use crate::k8s::names::{LABEL_LENGTH, SUBDOMAIN_LENGTH};
use crate::k8s::trail::{Trail, steps};
use crate::k8s::{Lookup, Object};
use crate::report::{CheckId, Finding};

const ID: CheckId = CheckId::NameTooLong;
/// The controllers of CronJobs and StatefulSets add up to 11 characters, and put the result in a label.
const BEFORE_SUFFIX: usize = 52;
const PORT_NAME: usize = 15;
const COMMON_NAME: usize = 64;
const SHORTEN: &str = "use a shorter `fullnameOverride`";
const KEEP_NAME: &str = "shorten the release's name only if it is not deployed yet";

#[derive(Default)]
struct Excesses(Vec<Violation>);

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    release.objects.iter().filter_map(|object| check_object(release, object)).collect()
}

fn check_object(release: &Release<'_>, object: &Object) -> Option<Finding> {
    let Excesses(excesses) = Excesses::of(object);
    let Some((first, others)) = excesses.split_first() else { return stateful_set(release, object) };
    let finding =
        advise(Finding::error(ID, object.id(), first.to_string())).at(release.site(object, &steps(&first.path)));
    Some(others.iter().fold(finding, |finding, other| finding.detail("also", other.to_string())))
}

fn stateful_set(release: &Release<'_>, object: &Object) -> Option<Finding> {
    let length = object.name().len();
    (object.is("apps", "StatefulSet") && length > BEFORE_SUFFIX).then(|| {
        let message = format!(
            "its pods will be refused: the name has {length} characters, and their labels have room for {BEFORE_SUFFIX}"
        );
        advise(Finding::warning(ID, object.id(), message)).at(release.site(object, &["metadata", "name"]))
    })
}

fn advise(finding: Finding) -> Finding {
    let edit = format!("{SHORTEN}, or have the template cut the name with `trunc`; {KEEP_NAME}");
    finding.edit_or(edit, format!("{SHORTEN}; {KEEP_NAME}"))
}

fn name_limit(object: &Object) -> usize {
    match (object.group(), object.kind()) {
        ("batch", "CronJob") => BEFORE_SUFFIX,
        ("batch", "Job") if object.spec()["manualSelector"] != true => LABEL_LENGTH,
        ("", "Service" | "Namespace") | ("apps", "StatefulSet") => LABEL_LENGTH,
        ("rbac.authorization.k8s.io", _) => usize::MAX,
        _ => SUBDOMAIN_LENGTH,
    }
}

impl Excesses {
    fn of(object: &Object) -> Self {
        let mut found = Self::default();
        let (metadata, spec) = (&Trail::Root.key("metadata"), &Trail::Root.key("spec"));
        found.limit(object.name(), name_limit(object), &metadata.key("name"));
        found.limit(object.namespace().unwrap_or_default(), LABEL_LENGTH, &metadata.key("namespace"));
        found.metadata(&object.value["metadata"], metadata);
        match (object.group(), object.kind()) {
            ("", "Service") => {
                found.labels(&object.spec()["selector"], &spec.key("selector"));
                found.names(&object.spec()["ports"], LABEL_LENGTH, &spec.key("ports"));
            }
            ("cert-manager.io", "Certificate") => {
                found.limit(object.spec()["commonName"].text(), COMMON_NAME, &spec.key("commonName"));
            }
            ("", "Pod") => found.pod(object.spec(), spec),
            (_, kind) => {
                let job = spec.key("jobTemplate");
                let holder = if kind == "CronJob" { job.key("spec") } else { *spec };
                if let Some(template) = object.pod_template() {
                    found.metadata(&template["metadata"], &holder.key("template").key("metadata"));
                    found.pod(&template["spec"], &holder.key("template").key("spec"));
                }
            }
        }
        found
    }

    fn limit(&mut self, text: &str, limit: usize, at: &Trail<'_>) {
        if text.len() > limit {
            let message = format!("has {} characters, and the limit is {limit}", text.len());
            self.0.push(Violation { path: at.path(), cause: Cause::Invalid, message });
        }
    }

    fn metadata(&mut self, metadata: &Value, at: &Trail<'_>) {
        self.labels(&metadata["labels"], &at.key("labels"));
        self.keys(&metadata["annotations"], &at.key("annotations"));
    }

    fn labels(&mut self, labels: &Value, at: &Trail<'_>) {
        self.keys(labels, at);
        labels.entries().for_each(|(key, value)| self.limit(value.text(), LABEL_LENGTH, &at.key(key)));
    }

    fn keys(&mut self, map: &Value, at: &Trail<'_>) {
        for (key, _) in map.entries() {
            self.limit(key.rsplit('/').next().unwrap_or(key), LABEL_LENGTH, &at.key(key));
        }
    }

    fn names(&mut self, list: &Value, limit: usize, at: &Trail<'_>) {
        for (index, item) in list.items().iter().enumerate() {
            self.limit(item["name"].text(), limit, &at.index(index).key("name"));
        }
    }

    fn pod(&mut self, pod: &Value, at: &Trail<'_>) {
        self.names(&pod["volumes"], LABEL_LENGTH, &at.key("volumes"));
        for list in ["initContainers", "containers"] {
            self.names(&pod[list], LABEL_LENGTH, &at.key(list));
            for (index, container) in pod[list].items().iter().enumerate() {
                self.names(&container["ports"], PORT_NAME, &at.key(list).index(index).key("ports"));
            }
        }
    }
}
