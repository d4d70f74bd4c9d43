//! Where a package's chart holds upstream.

use serde_json::{Value, json};

use super::Layout;
use crate::helm::chart::Dependency;
use crate::helm::chart::values::{self, TAGS};
use crate::k8s::Lookup;
use crate::util::value::nested;

/// The alias that a new wrapper gives upstream.
pub const ALIAS: &str = "upstream";

#[derive(Debug, Clone)]
pub enum Upstream {
    /// A dependency.
    Wrapped(Dependency),
    /// The chart itself.
    Fork,
    /// The chart has only upstream's CRDs.
    CrdsOnly,
    /// There is none: the chart is the maintainer's own.
    Own,
}

impl Upstream {
    /// None for a wrapper that does not list the chart `name`. Of several entries, the alias `upstream` wins.
    pub fn find(layout: Layout, listed: &[Dependency], name: &str) -> Option<Self> {
        match layout {
            Layout::Fork => return Some(Self::Fork),
            Layout::Crds => return Some(Self::CrdsOnly),
            Layout::Own => return Some(Self::Own),
            Layout::Wrap => {}
        }
        let entries = listed.iter().filter(|dependency| dependency.name == name);
        entries.min_by_key(|dependency| dependency.key() != ALIAS).cloned().map(Self::Wrapped)
    }

    pub fn layout(&self) -> Layout {
        match self {
            Self::Wrapped(_) => Layout::Wrap,
            Self::Fork => Layout::Fork,
            Self::CrdsOnly => Layout::Crds,
            Self::Own => Layout::Own,
        }
    }

    /// The key of upstream's values in a wrapper.
    pub fn key(&self) -> Option<&str> {
        if let Self::Wrapped(dependency) = self { Some(dependency.key()) } else { None }
    }

    /// Upstream's values as the package's chart takes them.
    pub fn scope(&self, upstream_values: &Value) -> Value {
        match self {
            Self::Wrapped(dependency) => under(dependency.key(), upstream_values),
            Self::Fork | Self::Own => values::merged([upstream_values]),
            Self::CrdsOnly => json!({}),
        }
    }
}

/// A subchart's values as its parent takes them: under `key`, and `tags` at the top too.
pub fn under(key: &str, subchart_values: &Value) -> Value {
    let values = values::merged([subchart_values]);
    if values == json!({}) {
        return values;
    }
    // A chart may have a `tags` of its own, such as a cloud's, which is no set of switches.
    let tags = values.get(TAGS).filter(|tags| tags.is_object() && tags.entries().all(|(_, tag)| tag.is_boolean()));
    let at_top = tags.map(|tags| nested(&[TAGS], tags.clone()));
    values::merged([&nested(&[key], values)].into_iter().chain(&at_top))
}
