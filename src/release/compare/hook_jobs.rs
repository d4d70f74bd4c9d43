//! CRDs that a release does not render, because a hook's pod installs them.

use std::collections::BTreeSet;

use crate::checks::Release;
use crate::crd::{self, Crd};
use crate::k8s::{Lookup, Object, Origin, Place};

pub struct JobCrds {
    /// Those whose text stands in a ConfigMap of the release.
    pub seen: Vec<Object>,
    has_job: bool,
}

impl JobCrds {
    pub fn of(release: &Release<'_>) -> Self {
        let has_job =
            release.has_hook_that_may(&["create"], &["pre-install", "post-install", "pre-upgrade", "post-upgrade"]);
        let maps = release.objects.iter().filter(|object| has_job && object.is("", "ConfigMap"));
        let mut seen: Vec<Object> = maps.flat_map(crds_in).collect();
        seen.retain(|copy| release.crds().all(|crd| crd.name() != copy.name()));
        Self { seen, has_job }
    }

    /// Those of `old` that the Job installs. Where its files cannot be seen, a whole API group must have gone.
    pub fn taken_from<'a>(&self, old: &[Crd<'a>], new: &[Crd<'_>]) -> BTreeSet<&'a str> {
        let is_taken = |crd: &&Crd<'a>| match self.seen.is_empty() {
            true => self.has_job && new.iter().all(|other| other.resource_group() != crd.resource_group()),
            false => self.seen.iter().any(|copy| copy.name() == crd.name()),
        };
        old.iter().filter(is_taken).map(|crd| crd.name()).collect()
    }
}

fn crds_in(map: &Object) -> Vec<Object> {
    let texts = map.value["data"].entries().map(|(_, text)| text.text()).filter(|text| text.contains(crd::KIND));
    let objects = texts.flat_map(|text| Object::parse_all(text, &map.origin.file, Place::Plain).unwrap_or_default());
    let origin = Origin { line: None, place: Place::Plain, ..map.origin.clone() };
    let crds = objects.filter(|object| Crd::new(object).is_some_and(|crd| !crd.resource_kind().is_empty()));
    crds.map(|crd| Object::new((*crd.value).clone(), origin.clone())).collect()
}
