//! A release's values: `valuesFrom` in order, then `values`.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{HelmRelease, Key, Obstacle, is_encrypted, stated};
use crate::gitops::declared::{Layer, Values, data_of};
use crate::helm::chart::values::{self, Typing};
use crate::k8s::{Lookup, Object};
use crate::util::error::{Help, problem};
use crate::util::text;
use crate::yaml;

impl HelmRelease<'_> {
    /// `cluster` holds the ConfigMaps and Secrets that it may refer to.
    pub fn values(self, cluster: &[Object]) -> Result<Values, Obstacle> {
        let mut inline = values::merged([&self.spec()["values"]]);
        let (mut merged, mut layers) = (json!({}), Vec::new());
        for reference in self.spec()["valuesFrom"].items() {
            let key = stated(&reference["valuesKey"]).unwrap_or("values.yaml");
            let source = format!("the key `{key}` of {}/{}", reference["kind"].text(), reference["name"].text());
            let Some(data) = self.read(reference, key, cluster)? else { continue };
            let mut has_unread_documents = false;
            let layer = match stated(&reference["targetPath"]) {
                Some(path) => {
                    let set = |target: &mut Value| set_path(target, path, &data, reference["literal"] == true);
                    let (before, mut alone) = (merged.clone(), json!({}));
                    values::merge(&mut merged, &inline);
                    let done = set(&mut merged).and_then(|()| set(&mut alone));
                    write_through(&mut inline, &before, &merged);
                    done.map(|()| alone)
                }
                None => first_document(&data).map(|(layer, has_more)| {
                    values::merge(&mut merged, &layer);
                    has_unread_documents = has_more;
                    layer
                }),
            };
            let layer = layer.with_context(|| format!("Flux cannot use {source}")).help("correct what that key holds");
            layers.push(Layer {
                values: layer.map_err(Obstacle::Fatal)?,
                source,
                is_secret: reference["kind"] == "Secret",
                has_unread_documents,
            });
        }
        values::merge(&mut merged, &inline);
        layers.push(Layer::new("the HelmRelease's `values`", inline));
        Ok(Values { merged, layers })
    }

    /// Those of the ConfigMaps and Secrets in `valuesFrom` that `cluster` has.
    pub fn value_holders(self, cluster: &[Object]) -> Vec<&Object> {
        let find = |it: &Value| Key { name: it["name"].text(), ..self.key() }.find(cluster, "", it["kind"].text());
        self.spec()["valuesFrom"].items().iter().filter_map(find).collect()
    }

    /// None for an optional reference to something that is not there.
    fn read(self, reference: &Value, key: &str, cluster: &[Object]) -> Result<Option<Vec<u8>>, Obstacle> {
        let (kind, optional) = (reference["kind"].text(), reference["optional"] == true);
        if !matches!(kind, "ConfigMap" | "Secret") {
            let cause = format!("`valuesFrom` names the kind `{kind}`");
            return Err(Obstacle::Fatal(problem(cause, "Flux reads values from a ConfigMap or a Secret")));
        }
        let wanted = Key { name: reference["name"].text(), ..self.key() };
        let holder = wanted.find(cluster, "", kind);
        if holder.is_some_and(is_encrypted) {
            return Err(Obstacle::Unknown(problem(
                format!("its values come from the {kind} {wanted}, which is encrypted with SOPS"),
                "pass a decrypted copy, as with `sops decrypt FILE | crdpack verify … --existing -`",
            )));
        }
        let data = holder.map(|holder| data_of(holder, key)).transpose();
        match data.map_err(Obstacle::Fatal)? {
            Some(Some(data)) => Ok(Some(data)),
            _ if optional => Ok(None),
            Some(None) => Err(Obstacle::Fatal(problem(
                format!("the {kind} {wanted} has no key `{key}`"),
                "correct `valuesKey`, or mark the entry `optional: true`",
            ))),
            None => Err(Obstacle::Unknown(problem(
                format!("its values come from the {kind} {wanted}, which the umbrella does not render"),
                "if the cluster has it, pass it with --existing",
            ))),
        }
    }
}

/// The values of the first document, and whether a later one holds anything.
fn first_document(data: &[u8]) -> Result<(Value, bool)> {
    let text = text::decode(data)?;
    if yaml::end_of_empty_first_document(&text).is_some() {
        return Ok((json!({}), true));
    }
    let mut documents = yaml::split(&text).into_iter().filter(|document| !document.is_blank());
    // Blank lines keep an error's line number right.
    let first = documents.next().map(|first| "\n".repeat(first.line - 1) + first.text).unwrap_or_default();
    Ok((values::parse(first.as_bytes())?, documents.next().is_some()))
}

/// Flux merges `values` in before it sets a `targetPath`, and once more at the end. The path survives that only where
/// the first merge took a map or a list of `values` by reference, so that setting the path changed `values` too.
fn write_through(inline: &mut Value, before: &Value, after: &Value) {
    for (key, value) in inline.as_object_mut().into_iter().flatten() {
        match (&*value, &after[key]) {
            (Value::Object(_), _) if before[key].is_object() => write_through(value, &before[key], &after[key]),
            (Value::Object(_), set @ Value::Object(_)) => *value = set.clone(),
            (Value::Array(old), Value::Array(set)) if old.len() == set.len() => *value = after[key].clone(),
            _ => {}
        }
    }
}

/// As `--set path=text`, or `--set-string` if the text is quoted.
fn set_path(target: &mut Value, path: &str, data: &[u8], literal: bool) -> Result<()> {
    const QUOTES: [char; 2] = ['\'', '"'];
    let text = String::from_utf8_lossy(data);
    let (text, typing) = if literal {
        let escaped = |c: char| r"\,[]{}".contains(c).then_some('\\').into_iter().chain([c]);
        (text.chars().flat_map(escaped).collect(), Typing::Strings)
    } else if QUOTES.iter().any(|quote| text.starts_with(*quote) && text.ends_with(*quote)) {
        (text.trim_matches(QUOTES).to_owned(), Typing::Strings)
    } else {
        (text.into_owned(), Typing::Inferred)
    };
    // The parser's own message could repeat a part of the text, which may be secret.
    values::apply_set(target, &format!("{path}={text}"), typing).map_err(|_| {
        problem(
            format!("it cannot be set at `{path}`, as Flux reads it with the syntax of --set"),
            "write `\\,` for a comma, or give the entry `literal: true`",
        )
    })
}
