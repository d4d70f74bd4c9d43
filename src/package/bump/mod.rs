//! Moves the one pin, and all that follows from it.

mod dependencies;
mod edit;
pub mod fork;
pub mod pin;
mod previous;
pub mod readme;
pub mod registry;
mod request;
pub mod summary;

use anyhow::Result;

use super::target::{RenderFlags, Target};
use super::verify::{self, VerifyOptions};
use crate::chart::{Chart, values};
use crate::context::Context;
use crate::kube::{Lookup, Object};
use crate::merge::{Event, Followed};
use crate::package::Kptfile;
use crate::package::plan::Plan;
use crate::release::compare::{self, StorageHistory};
use crate::render::Helm;
use crate::report::DEFAULT_PROFILE;
use crate::report::{Finding, Report};
pub use edit::plan_release;
pub use previous::Previous;
pub use request::{Request, Wanted};

/// The tree as it is planned, at the new release.
pub struct Moved {
    plan: Plan,
    /// The package's chart, with any conflicts settled for now.
    chart: Chart,
    followed: Followed,
    pub merged: Vec<Event>,
}

impl Moved {
    pub fn target(&self, context: &Context) -> Result<Target> {
        Target::planned(context, self.chart.clone(), &self.plan.kptfile, &RenderFlags::default())
    }

    /// Whether anything but upstream moved.
    pub fn has_followed(&self) -> bool {
        !self.followed.is_empty()
    }
}

/// What changes for a cluster, and what `verify` says. A chart with conflicts is not yet the one to verify.
pub fn examine(
    context: &Context,
    previous: &Previous,
    moved: &Moved,
    verifies: bool,
) -> Result<(Report, Option<Report>)> {
    let kptfile = &moved.plan.kptfile;
    let target = moved.target(context)?;
    let render_new = || -> Result<(Vec<Object>, Option<Report>)> {
        if !verifies {
            return Ok((target.render(context)?, None));
        }
        let verified =
            verify::verify(context, &target, &VerifyOptions { skip_drift: true, ..VerifyOptions::default() })?;
        let by_default = verified.renders.into_iter().find(|render| render.profile == DEFAULT_PROFILE);
        Ok((by_default.map_or_else(|| target.render(context), |render| Ok(render.objects))?, Some(verified.report)))
    };
    let render_old = || Helm::locate(context)?.render(&previous.chart, &target.options);
    let (before, after) = rayon::join(render_old, render_new);
    let (after, checks) = after?;

    let mut history = StorageHistory::new();
    previous.lock.add_storage_versions_to(&mut history);
    let before = anyhow::Context::context(before, "cannot render the package as it is now, to compare with it")?;
    let mut changes = compare::compare(&before, &after, &history);
    changes.findings.extend(removed_values(context, &target, kptfile, previous, &moved.plan.upstream)?);
    Ok((changes, checks))
}

/// Among the values of the profiles and of a wrapper. In a fork's own values, such a key is a conflict.
fn removed_values(
    context: &Context,
    target: &Target,
    kptfile: &Kptfile,
    previous: &Previous,
    upstream: &Chart,
) -> Result<Vec<Finding>> {
    let key = previous.held_as.key();
    let mut layers = Vec::from_iter(key.map(|_| target.chart.values()).transpose()?);
    for profile in kptfile.profiles.values() {
        layers.push(target.profile_options(profile)?.supplied_values()?);
    }
    compare::removed_values(context, values::merged(&layers).at(key.as_slice()), &previous.upstream, upstream, key)
}
