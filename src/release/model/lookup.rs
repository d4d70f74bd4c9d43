//! Which templates read the cluster with `lookup`. A render with no cluster cannot show what they would keep.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::source_of;
use crate::helm::chart::Chart;
use crate::helm::chart::templates::definitions;
use crate::k8s::Object;
use crate::util::text::pattern;

static LOOKUP: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\blookup\s+["`$(.]"#));
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\b(?:include|template)\s+"([^"]+)""#));

/// The named templates that call `lookup`, themselves or through others.
pub struct Lookups(HashSet<String>);

impl Lookups {
    pub fn of(chart: &Chart) -> Self {
        let mut rest: Vec<_> = chart.all_templates().flat_map(|(_, text)| definitions(text)).collect();
        let mut lookups = Self(HashSet::new());
        loop {
            let found: Vec<_> = rest.extract_if(.., |(_, body)| lookups.are_in(body)).collect();
            if found.is_empty() {
                return lookups;
            }
            lookups.0.extend(found.into_iter().map(|(name, _)| name.to_owned()));
        }
    }

    /// Whether the object's template calls it.
    pub fn reach(&self, chart: &Chart, object: &Object) -> bool {
        source_of(chart, &object.origin.file).is_some_and(|template| self.are_in(template))
    }

    fn are_in(&self, text: &str) -> bool {
        LOOKUP.is_match(text) || INCLUDE.captures_iter(text).any(|included| self.0.contains(&included[1]))
    }
}
