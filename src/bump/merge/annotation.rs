//! Edits to the annotations of Chart.yaml that hold YAML lists as text.

use anyhow::Result;

use crate::k8s::Lookup;
use crate::yaml::{self, edit};

pub const APPLICATIONS: &str = "bigbang.dev/applicationVersions";

/// The reference on a line of `helm.sh/images`.
pub fn listed_image(line: &str) -> Option<&str> {
    let reference = line.trim_start_matches([' ', '-']).strip_prefix("image:")?.split_whitespace().next()?;
    Some(reference.trim_matches(['"', '\'']))
}

/// Changes lines of an annotation where they stand, so that the rest of it keeps every byte.
pub fn edit_annotation(text: &str, key: &str, mut change: impl FnMut(&str) -> Option<String>) -> Result<String> {
    let path = ["annotations", key];
    let document = yaml::parse(text)?;
    let (mut wanted, mut edited) = (String::new(), text.to_owned());
    let mut at = text.find(key).unwrap_or(0);
    for line in document.at(&path).text().split_inclusive('\n') {
        let new = change(line).unwrap_or_else(|| line.to_owned());
        if let Some(start) = edited[at..].find(line.trim()).map(|offset| at + offset) {
            edited.replace_range(start..start + line.trim().len(), new.trim());
            at = start + new.trim().len();
        }
        wanted += &new;
    }
    if yaml::parse(&edited).is_ok_and(|document| document.at(&path).text() == wanted) {
        return Ok(edited);
    }
    edit::set(text, &path, &wanted.into())
}
