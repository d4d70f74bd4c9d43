//! Chooses where the CRDs go, so that the release fits in Helm's Secret.

use anyhow::Result;
use serde_json::Value;

use super::kptfile_text::NewKptfile;
use crate::checks::{RELEASE_LIMIT, release_size};
use crate::crd::{Crd, Role};
use crate::helm::chart::Chart;
use crate::k8s::{Object, Place};
use crate::package::plan::{self, SyncOptions, SyncPlan};
use crate::package::tree::Tree;
use crate::package::{CrdLocation, KPTFILE, LOCK, Layout, Lock};
use crate::source::Fetcher;
use crate::util::context::Context;
use crate::yaml;

/// A size that is estimated from upstream's chart can be this far from the package's.
const MARGIN: usize = RELEASE_LIMIT / 14;
const TO_SUBCHART: &str = "in chart/crds, so they go in a subchart, whose files Helm does not store";

/// A fork's location, from upstream's own render. None if only a plan can tell.
pub fn if_clear(context: &Context, upstream: &Chart, objects: &[Object]) -> Result<Option<CrdLocation>> {
    if Crd::among(objects).all(|crd| plan::is_optional(upstream, None, objects, crd)) {
        return Ok(None);
    }
    let mut files = upstream.files().clone();
    let mut rendered = objects.to_vec();
    for crd in rendered.iter_mut().filter(|object| Crd::new(object).is_some()) {
        if !crd.origin.file.starts_with("crds/") {
            let text = crd.text.as_deref().map_or_else(|| yaml::to_string(&crd.value), str::to_owned);
            files.insert(format!("crds/{}.yaml", crd.name()), text.into_bytes().into());
        }
        crd.origin.place = Place::Template;
    }
    let sizes = release_size(&Chart::new(files)?, &Value::Null, &rendered);
    let with_copies = sizes.total();
    if with_copies + MARGIN < RELEASE_LIMIT {
        return Ok(Some(CrdLocation::Chart));
    }
    if with_copies > RELEASE_LIMIT + MARGIN && with_copies - sizes.crd_files + MARGIN < RELEASE_LIMIT {
        say_too_large(context, with_copies, TO_SUBCHART);
        return Ok(Some(CrdLocation::Subchart));
    }
    Ok(None)
}

fn say_too_large(context: &Context, size: usize, why: &str) {
    context.note(format!(
        "the release would take about {} kB of its Secret's {} kB with the CRDs {why}",
        size / 1000,
        RELEASE_LIMIT / 1000
    ));
}

/// Plans with each location in turn until the release fits in its Secret. `lock` is that of an adopted package.
pub fn plan_where_it_fits(
    context: &Context,
    fetcher: &Fetcher,
    tree: &mut Tree,
    settings: &mut NewKptfile,
    options: &SyncOptions,
    lock: Option<&Lock>,
) -> Result<SyncPlan> {
    let chosen = settings.location.is_some();
    loop {
        tree.discard_changes();
        tree.write(KPTFILE, settings.to_text());
        if let Some(lock) = lock {
            tree.write(LOCK, lock.to_text()?);
        }
        let plan = plan::plan(context, fetcher, tree, options)?;
        if chosen || !plan.lock.has_keeper() {
            return Ok(plan);
        }
        let size = release_size(&tree.chart()?, &Value::Null, &plan.objects).total();
        // The estimate is good to 5%.
        if size <= RELEASE_LIMIT / 100 * 95 {
            return Ok(plan);
        }
        let has_copies = plan.roles.values().any(|role| *role == Role::Keeper);
        let (next, why) = match settings.location.unwrap_or_default() {
            CrdLocation::Chart if has_copies => (CrdLocation::Subchart, TO_SUBCHART),
            // Giving up the keeper saves little, so it is worth it only for a release that is past the limit.
            CrdLocation::Chart | CrdLocation::Subchart
                if size > RELEASE_LIMIT
                    && settings.sources.is_empty()
                    && settings.layout != Layout::Crds
                    && lock.is_none() =>
            {
                (CrdLocation::InPlace, "even in a subchart, so they stay in place")
            }
            _ => return Ok(plan),
        };
        say_too_large(context, size, why);
        settings.location = Some(next);
    }
}
