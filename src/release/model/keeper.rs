//! Whether a package's keeper puts a CRD into the manifest. It follows step 1 of `package/keeper/keeper.yaml`.

use serde_json::Value;

use super::Release;
use crate::crd::{self, Crd};
use crate::k8s::{Lookup, Object};
use crate::package::keeper::{Keeper, Keepers, has_all_of};

/// The ConfigMap that the chart's own keeper has left for the release, if it is among the cluster's objects.
pub fn record<'a>(keepers: &Keepers<'_>, release: &Release<'a>) -> Option<&'a Object> {
    let name = keepers.own()?.record_name(release.name);
    release.existing.iter().find(|it| it.is("", "ConfigMap") && it.name() == name)
}

/// By the name of each CRD.
pub fn recorded_digests(record: Option<&Object>) -> Value {
    record.and_then(|it| serde_json::from_str(it.value["data"]["digests"].text()).ok()).unwrap_or_default()
}

/// A CRD that the cluster has, and that the release does not own.
pub struct Unowned<'a> {
    pub live: Crd<'a>,
    /// Whether this is the release's first upgrade to a package.
    pub is_move: bool,
    /// Whether the keeper put it into the last manifest.
    pub was_rendered: bool,
    /// Its digest in the keeper's record.
    pub recorded_digest: Option<&'a str>,
}

/// The keeper always renders a CRD that is missing, or that the release owns. This decides for any other.
pub fn renders(keeper: &Keeper<'_>, wanted: Crd<'_>, unowned: &Unowned<'_>) -> bool {
    let live = unowned.live;
    let is_template = keeper.is_upstreams_template(wanted);
    let is_from_our_file = live.annotation(crd::DIGEST).is_some() && live.annotation(crd::CHART_STAMP).is_none();
    let belongs_to_another_release = !is_template && !is_from_our_file && live.named_release().is_some();
    if belongs_to_another_release {
        return false;
    }
    let may_be_deleted = is_template && unowned.is_move && !live.is_kept();
    unowned.was_rendered || may_be_deleted || is_our_older_copy(keeper, wanted, unowned) || !has_all_of(live, wanted)
}

fn is_our_older_copy(keeper: &Keeper<'_>, wanted: Crd<'_>, unowned: &Unowned<'_>) -> bool {
    let Some(written) = unowned.live.object().annotation(crd::DIGEST) else { return false };
    let in_package = keeper.data.copies.get(wanted.name()).map(String::as_str);
    let is_ours = in_package == Some(written) || unowned.recorded_digest == Some(written);
    is_ours && wanted.annotation(crd::DIGEST) != Some(written)
}
