//! How a copy of a CRD falls short of the one that it should be, in a few lines.

use std::collections::BTreeSet;

use super::change::SchemaChange;
use super::definition;
use crate::crd::{Crd, served_spec};
use crate::report::CheckId;
use crate::util::text::{count, some_of};

#[derive(Debug, PartialEq)]
pub struct SchemaSummary {
    /// Only descriptions differ, or the order of something unordered.
    pub only_prose: bool,
    pub lines: Vec<String>,
}

/// None if an API server would serve the two alike.
pub fn summarise(have: Crd, want: Crd) -> Option<SchemaSummary> {
    if have.spec() == want.spec() {
        return None;
    }
    let changes = definition::compare(have, want, &BTreeSet::new());
    if changes.is_empty() {
        let differs = served_spec(have.spec()) != served_spec(want.spec());
        return differs.then(|| SchemaSummary { only_prose: true, lines: vec!["only descriptions differ".to_owned()] });
    }

    let mut lines = Vec::new();
    let served = |crd: Crd| match crd.served_versions().collect::<BTreeSet<_>>() {
        versions if versions.is_empty() => "no version".to_owned(),
        versions => some_of(versions, usize::MAX),
    };
    if served(have) != served(want) {
        lines.push(format!("serves {}, and should serve {}", served(have), served(want)));
    }
    let paths = |wanted: fn(CheckId) -> bool| -> BTreeSet<&str> {
        changes.iter().filter(|change| wanted(change.check)).filter_map(|change| change.path.as_deref()).collect()
    };
    let kinds = [
        ("lacks", "", paths(|check| check == CheckId::FieldAdded)),
        ("has", " too many", paths(|check| check == CheckId::FieldRemoved)),
        ("validates", " differently", paths(|check| check != CheckId::FieldAdded && check != CheckId::FieldRemoved)),
    ];
    for (verb, how, paths) in kinds.into_iter().filter(|(_, _, paths)| !paths.is_empty()) {
        lines.push(format!("{verb} {}{how}: {}", count(paths.len(), "field"), some_of(paths, 3)));
    }
    // The line on served versions has said these.
    let is_other = |change: &&SchemaChange| {
        change.path.is_none() && !matches!(change.check, CheckId::VersionUnserved | CheckId::VersionAdded)
    };
    let others: BTreeSet<&str> = changes.iter().filter(is_other).map(|change| change.what.as_str()).collect();
    lines.extend(others.into_iter().map(|what| format!("once current, {what}")));
    Some(SchemaSummary { only_prose: false, lines })
}
