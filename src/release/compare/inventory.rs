//! What else a release brings that an approver asks about: its images, its permissions and its webhooks.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::k8s::{Lookup, Object, images, rbac};
use crate::report::{Report, Section};
use crate::util::text::some_of;
use crate::yaml;

/// Facts, such as tags or verbs, by what they are about.
type Facts<K> = BTreeMap<K, BTreeSet<String>>;

pub fn add_to(report: &mut Report, old: &[Object], new: &[Object]) {
    let mut add = |title: &str, header: &[&str], rows: Vec<Vec<String>>| {
        let keyed = |row: &Vec<String>| -> Value {
            header.iter().map(|it| it.to_lowercase()).zip(row.iter().map(String::as_str)).collect()
        };
        report.data.insert(title.to_lowercase(), rows.iter().map(keyed).collect());
        if !rows.is_empty() {
            report.sections.push(Section::table(title, header, rows));
        }
    };
    add("Images", &["Image", "Old", "New"], image_rows(old, new));
    add("RBAC", &["Object", "Change", "What"], rbac_rows(old, new));
    add("Webhooks", &["Object", "Webhook", "Change"], webhook_rows(old, new));
}

fn all(facts: impl IntoIterator<Item = impl ToString>) -> String {
    some_of(facts, usize::MAX)
}

fn image_rows(old: &[Object], new: &[Object]) -> Vec<Vec<String>> {
    let tags = |objects: &[Object]| {
        let mut tags = Facts::new();
        for image in objects.iter().flat_map(images::of) {
            let images::Name { repository, suffix, .. } = images::Name::parse(&image.reference);
            let tag = if suffix.is_empty() { "latest" } else { suffix.trim_start_matches(':') };
            tags.entry(repository.to_owned()).or_default().insert(tag.to_owned());
        }
        tags
    };
    let old = tags(old);
    let new = tags(new);
    let repositories: BTreeSet<&String> =
        old.keys().chain(new.keys()).filter(|it| old.get(*it) != new.get(*it)).collect();
    let cell = |tags: Option<&BTreeSet<String>>| tags.map_or("none".to_owned(), all);
    repositories.into_iter().map(|it| vec![it.clone(), cell(old.get(it)), cell(new.get(it))]).collect()
}

fn rbac_rows(old: &[Object], new: &[Object]) -> Vec<Vec<String>> {
    let remaining: BTreeSet<String> = new.iter().map(|object| object.id().to_string()).collect();
    let mut old = grants(old);
    let new = grants(new);
    let removed: BTreeSet<String> =
        old.keys().map(|(object, _)| object).filter(|object| !remaining.contains(*object)).cloned().collect();
    old.retain(|(object, _), _| !removed.contains(object));
    // A role's rules can be regrouped without changing what it allows, so they are compared verb by verb.
    let mut changes = Facts::new();
    for (change, these, others) in [("gains", &new, &old), ("loses", &old, &new)] {
        for (key @ (object, target), verbs) in these {
            let verbs = all(verbs.iter().filter(|verb| others.get(key).is_none_or(|others| !others.contains(*verb))));
            if !verbs.is_empty() {
                changes.entry((object, change, verbs)).or_default().insert(target.clone());
            }
        }
    }
    let row = |((object, change, verbs), targets): ((&String, &str, String), BTreeSet<String>)| {
        vec![object.clone(), change.to_owned(), format!("{verbs}: {}", all(targets))]
    };
    let removed = removed.into_iter().map(|object| vec![object, "loses".to_owned(), "all: it is removed".to_owned()]);
    changes.into_iter().map(row).chain(removed).collect()
}

/// The verbs of each role by resource, and the role of each binding by subject.
fn grants(objects: &[Object]) -> Facts<(String, String)> {
    let mut grants = Facts::new();
    for object in objects.iter().filter(|object| object.group() == rbac::GROUP) {
        let mut grant = |target: String, verbs: Vec<String>| {
            grants.entry((object.id().to_string(), target)).or_default().extend(verbs)
        };
        for rule in object.value["rules"].items() {
            let names = match all(rule["resourceNames"].texts()) {
                names if names.is_empty() => names,
                names => format!(" ({names})"),
            };
            let targets = resources(rule).chain(rule["nonResourceURLs"].texts().map(str::to_owned));
            targets.for_each(|target| grant(target + &names, rule["verbs"].texts().map(str::to_owned).collect()));
        }
        for selector in object.at(&["aggregationRule", "clusterRoleSelectors"]).items() {
            grant(yaml::inline(selector), vec!["aggregates".to_owned()]);
        }
        for (label, _) in
            object.labels().entries().filter(|(label, value)| label.contains("aggregate-to-") && *value == "true")
        {
            grant(label.to_owned(), vec!["label".to_owned()]);
        }
        let id = |reference: &Value| format!("{}/{}", reference["kind"].text(), reference["name"].text());
        for subject in object.value["subjects"].items() {
            grant(id(subject), vec![format!("binds {}", id(&object.value["roleRef"]))]);
        }
    }
    grants
}

fn resources(rule: &Value) -> impl Iterator<Item = String> {
    rbac::resources(rule).map(|(group, resource)| rbac::qualified(group, resource))
}

fn webhook_rows(old: &[Object], new: &[Object]) -> Vec<Vec<String>> {
    let old = webhooks(old);
    let new = webhooks(new);
    let mut rows = Vec::new();
    for key @ (object, name) in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let changes = match (old.get(key), new.get(key)) {
            (Some(old), Some(new)) => webhook_changes(old, new),
            (None, Some(new)) => vec![format!("added, for {}", some_of(intercepted(new), 4))],
            _ => vec!["removed".to_owned()],
        };
        rows.extend(changes.into_iter().map(|change| vec![object.clone(), name.clone(), change]));
    }
    rows
}

/// Each admission webhook with its defaults, less the CA, which may be new at every render.
fn webhooks(objects: &[Object]) -> BTreeMap<(String, String), Value> {
    let defaults = json!({
        "failurePolicy": "Fail", "matchPolicy": "Equivalent", "timeoutSeconds": 10, "reinvocationPolicy": "Never",
    });
    let mut webhooks = BTreeMap::new();
    for object in objects.iter().filter(|object| object.kind().ends_with("WebhookConfiguration")) {
        for webhook in object.value["webhooks"].items() {
            let mut full = crate::helm::chart::values::merged([&defaults, webhook]);
            crate::util::value::remove_at(&mut full, &["clientConfig", "caBundle"]);
            webhooks.insert((object.id().to_string(), webhook["name"].text().to_owned()), full);
        }
    }
    webhooks
}

fn intercepted(webhook: &Value) -> BTreeSet<String> {
    let mut requests = BTreeSet::new();
    for rule in webhook["rules"].items() {
        let sorted = |key: &str| rule[key].texts().collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join("|");
        let operations = sorted("operations");
        let versions = sorted("apiVersions");
        let scope =
            rule["scope"].as_str().filter(|scope| *scope != "*").map(|it| format!(", {it}")).unwrap_or_default();
        requests.extend(resources(rule).map(|resource| format!("{operations} {resource} ({versions}{scope})")));
    }
    requests
}

fn webhook_changes(old: &Value, new: &Value) -> Vec<String> {
    let was = intercepted(old);
    let is = intercepted(new);
    let mut changes = Vec::new();
    for (verb, only) in [("now sees", all(is.difference(&was))), ("no longer sees", all(was.difference(&is)))] {
        changes.extend((!only.is_empty()).then(|| format!("{verb} {only}")));
    }
    let shown = |value: &Value| match value {
        Value::Null => "none".to_owned(),
        _ if *value == json!({}) => "none".to_owned(),
        _ => yaml::inline(value),
    };
    let paths: BTreeSet<Vec<&str>> = old.leaves().into_iter().chain(new.leaves()).map(|(path, _)| path).collect();
    for path in paths.into_iter().filter(|path| *path != ["rules"]) {
        let was = shown(old.at(&path));
        let is = shown(new.at(&path));
        changes.extend((was != is).then(|| format!("{}: {was} -> {is}", path.join("."))));
    }
    changes
}
