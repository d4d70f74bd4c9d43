//! Moves the one pin, and all that follows from it.

mod begun;
mod conclusion;
mod crd_switch;
mod dependencies;
mod edit;
mod examine;
pub mod fork;
pub mod merge;
pub mod pin;
mod previous;
pub mod registry;
mod request;
pub mod summary;

use anyhow::Result;

use crate::bump::merge::{Event, Followed};
use crate::helm::chart::Chart;
use crate::package::plan::SyncPlan;
use crate::package::readme;
use crate::package::target::{RenderFlags, Target};
use crate::package::tree::Tree;
use crate::util::context::Context;
pub use conclusion::Conclusion;
pub use edit::plan_release;
pub use examine::examine;
pub use previous::Previous;
pub use request::{BumpRequest, ChosenVersions};

/// The tree as it is planned, at the new release.
pub struct Moved {
    plan: SyncPlan,
    /// The package's chart, with any conflicts settled for now.
    chart: Chart,
    /// All that moved but upstream.
    pub followed: Followed,
    pub merged: Vec<Event>,
}

impl Moved {
    pub fn target(&self, context: &Context) -> Result<Target> {
        Target::planned(context, self.chart.clone(), &self.plan.kptfile, &RenderFlags::default())
    }
}

pub fn update_readmes(context: &Context, tree: &mut Tree, previous: &Previous, moved: &mut Moved) -> Result<()> {
    for (path, why) in readme::refresh(context, tree, previous.held_as.layout(), [&previous.chart, &moved.chart])? {
        moved.followed.leave(&path, &path, why);
    }
    Ok(())
}
