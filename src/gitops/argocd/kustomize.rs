//! What Argo CD writes into a folder's kustomization before it builds it, mostly with `kustomize edit`.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::ApplicationSource;
use crate::gitops::declared::{append, stated};
use crate::k8s::{Lookup, images};
use crate::util::error::problem;
use crate::util::value::set_at;

impl ApplicationSource<'_> {
    /// `exists` says whether the repository has a path, given from the source's folder.
    pub fn edit_kustomization(self, kustomization: &mut Value, exists: &dyn Fn(&str) -> bool) -> Result<()> {
        let given = &self.spec["kustomize"];
        for key in ["namespace", "namePrefix", "nameSuffix"] {
            if let Some(value) = stated(&given[key]) {
                kustomization[key] = value.into();
            }
        }
        for written in given["images"].texts() {
            set_image(kustomization, &self.expand(written));
        }
        for replica in given["replicas"].items() {
            let Some(count) = replica["count"].as_u64().or_else(|| replica["count"].text().parse().ok()) else {
                bail!(problem("a `count` in `kustomize.replicas` is not a number", "write a whole number"));
            };
            set_by_name(kustomization, "replicas", json!({"name": replica["name"], "count": count}));
        }
        let labels = self.expanded(&given["commonLabels"]);
        if given["labelWithoutSelector"] != true {
            add_pairs(kustomization, "commonLabels", &labels, given["forceCommonLabels"] == true)?;
        } else if labels.entries().next().is_some() {
            let entry = json!({"pairs": labels, "includeTemplates": given["labelIncludeTemplates"] == true});
            append(kustomization, "labels", [entry]);
        }
        let annotations = match given["commonAnnotationsEnvsubst"] == true {
            true => self.expanded(&given["commonAnnotations"]),
            false => given["commonAnnotations"].clone(),
        };
        add_pairs(kustomization, "commonAnnotations", &annotations, given["forceCommonAnnotations"] == true)?;
        append(kustomization, "patches", given["patches"].items().iter().cloned());
        for component in given["components"].texts() {
            let is_listed = kustomization["components"].texts().any(|listed| listed == component);
            if !is_listed && (given["ignoreMissingComponents"] != true || exists(component)) {
                append(kustomization, "components", [component.into()]);
            }
        }
        Ok(())
    }

    fn expanded(self, pairs: &Value) -> Value {
        pairs.entries().map(|(key, value)| (key, self.expand(value.text()))).collect()
    }
}

/// `OLD=NEW:TAG` or `NAME:TAG`. A `*` keeps that part of the folder's own entry.
fn set_image(kustomization: &mut Value, written: &str) {
    let (old, new) = written.split_once('=').unwrap_or((written, written));
    let name = images::Name::parse(old).repository;
    let new = images::Name::parse(new);
    let own = kustomization["images"].items().iter().find(|image| image["name"] == name);
    let new_name = written.contains('=').then_some(new.repository);
    let mut image = json!({"name": name});
    for (key, part) in [("newName", new_name), ("newTag", new.tag), ("digest", new.digest)] {
        let part = if part == Some("*") { own.and_then(|own| own[key].as_str()) } else { part };
        if let Some(part) = part {
            image[key] = part.into();
        }
    }
    set_by_name(kustomization, "images", image);
}

fn set_by_name(kustomization: &mut Value, key: &str, entry: Value) {
    if let Some(list) = kustomization.get_mut(key).and_then(Value::as_array_mut) {
        list.retain(|own| own["name"] != entry["name"]);
    }
    append(kustomization, key, [entry]);
}

fn add_pairs(kustomization: &mut Value, key: &str, pairs: &Value, is_forced: bool) -> Result<()> {
    for (name, value) in pairs.entries() {
        if !is_forced && kustomization[key].get(name).is_some() {
            let switch = key.replacen('c', "forceC", 1);
            bail!(problem(
                format!("the kustomization already has `{name}` in its `{key}`"),
                format!("set it in one place, or give the Application `kustomize.{switch}: true`")
            ));
        }
        set_at(kustomization, &[key, name], value.clone());
    }
    Ok(())
}
