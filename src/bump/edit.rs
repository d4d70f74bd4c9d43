//! Makes a bump's edits in the tree: upstream first, then the other dependencies, the application and single images.

use anyhow::Result;

use super::{ChosenVersions, Moved, Previous, crd_switch, dependencies, fork, pin};
use crate::bump::merge::{Follow, Followed, Move, Retag};
use crate::helm::chart::{Chart, Files, dependency_list};
use crate::package::plan::{self, Remarks, SyncOptions, SyncPlan};
use crate::package::tree::{Tree, in_chart};
use crate::package::{Upstream, own_version};
use crate::source::version::without_v;
use crate::source::{Fetcher, Policy};
use crate::util::context::Context;

pub fn plan_release(
    context: &Context,
    fetcher: &Fetcher,
    tree: &mut Tree,
    previous: &Previous,
    wanted: &ChosenVersions,
    policy: Policy,
) -> Result<Moved> {
    let adoption = previous.finish_adoption(context, fetcher, tree)?;
    let options =
        SyncOptions { policy, fork_is_merged: wanted.upstream.is_some(), has_edited: true, ..SyncOptions::default() };
    let mut editor = Editor { context, fetcher, previous, wanted, options, siblings: Vec::new() };
    let (mut followed, mut to_merge) = (Followed::default(), None);
    if let Some(version) = &wanted.upstream {
        let upstream = pin::move_to(context, fetcher, tree, &previous.lock, version, policy)?;
        let follow = Follow::new(&previous.upstream, &upstream, &previous.chart, previous.held_as.key())?;
        tree.unstrip()?;
        followed = edit_chart(tree, |files| follow.apply(files))?;
        editor.siblings = dependencies::siblings(fetcher, previous, &upstream, &wanted.dependencies, &mut followed)?;
        to_merge = matches!(previous.held_as, Upstream::Fork).then_some((upstream, follow));
    }
    let ((mut plan, later), chart, merged) = match to_merge {
        Some((upstream, follow)) => fork::merge(tree, &previous.upstream, &upstream, &follow, |it| editor.finish(it))?,
        None => (editor.finish(tree)?, tree.chart()?, Vec::new()),
    };
    followed.extend(later);
    add_remarks(&mut plan.remarks, adoption);
    Ok(Moved { plan, chart, followed, merged })
}

struct Editor<'a> {
    context: &'a Context,
    fetcher: &'a Fetcher,
    previous: &'a Previous,
    wanted: &'a ChosenVersions,
    options: SyncOptions,
    siblings: Vec<(String, String)>,
}

impl Editor<'_> {
    /// All that comes after upstream's step. Images are found in the new charts' values, so those are vendored first.
    fn finish(&self, tree: &mut Tree) -> Result<(SyncPlan, Followed)> {
        for (key, version) in self.siblings.iter().chain(&self.wanted.dependencies) {
            tree.edit(&in_chart(tree.dependency_file()), |text| dependency_list::set(text, key, "version", version))?;
        }
        let mut plan = self.plan_with_crds(tree)?;
        let planned = tree.files().clone();

        let mut followed = self.complete_begun(tree, &plan)?;
        followed.extend(self.follow_dependencies(tree, &plan)?);
        if let Some(version) = &self.wanted.app_version {
            let from = tree.chart()?;
            followed.extend(self.follow_application(tree, &plan, &from, version)?);
        }
        for image in &self.wanted.images {
            followed.extend(retag(tree, image)?);
        }
        if self.wanted.upstream.is_none() && (self.wanted.is_revision || !followed.is_empty()) {
            own_version::raise(tree)?;
        }
        // Values and versions may shape a CRD.
        if *tree.files() != planned {
            let options = SyncOptions { policy: Policy::default(), ..self.options.clone() };
            let first = std::mem::replace(&mut plan, plan::plan(self.context, self.fetcher, tree, &options)?);
            add_remarks(&mut plan.remarks, first.remarks);
        }
        Ok((plan, followed))
    }

    /// A release that has put its CRDs behind a new switch is planned again, with that switch on.
    fn plan_with_crds(&self, tree: &mut Tree) -> Result<SyncPlan> {
        let before = tree.files().clone();
        let plan = plan::plan(self.context, self.fetcher, tree, &self.options)?;
        if self.wanted.upstream.is_none() {
            return Ok(plan);
        }
        let Some(switches) = crd_switch::find(self.context, self.fetcher, &self.previous.lock, &plan)? else {
            return Ok(plan);
        };
        tree.restore(before);
        crd_switch::write(tree, &switches)?;
        let plan = plan::plan(self.context, self.fetcher, tree, &self.options)?;
        if plan.lock.crds.is_empty() {
            return Err(crd_switch::turned_off(&plan, &switches.enable));
        }
        Ok(plan)
    }

    /// An edit may have reached only some of the places that name a version.
    fn complete_begun(&self, tree: &mut Tree, plan: &SyncPlan) -> Result<Followed> {
        let Some(begun) = &self.wanted.begun else { return Ok(Followed::default()) };
        let mut followed = begun.moves.clone();
        // A tag that is upstream's application's needs no writing out.
        let application = plan.upstream.metadata.app_version.as_deref().map(without_v);
        let is_upstreams = |it: &&Move| self.wanted.upstream.is_some() && Some(without_v(&it.to)) == application;
        for Move { what, from, to } in begun.moves.images.iter().filter(|it| !is_upstreams(it)) {
            match retag(tree, &Retag { name: what.clone(), tag: to.clone(), from: Some(from.clone()) }) {
                Ok(rest) => followed.extend(rest),
                Err(error) => followed.leave(what, from, format!("may still have the tag {from} elsewhere: {error:#}")),
            }
        }
        if let Some(moved) = begun.moves.versions.iter().find(|it| !is_upstreams(it)) {
            let mut rest = self.follow_application(tree, plan, &self.previous.chart, &moved.to)?;
            rest.left.retain(|_| begun.moves.images.is_empty());
            followed.extend(rest);
        }
        Ok(followed)
    }

    fn follow_dependencies(&self, tree: &mut Tree, plan: &SyncPlan) -> Result<Followed> {
        let (chart, mut followed) = (tree.chart()?, Followed::default());
        for new in chart.subcharts()?.iter().filter(|it| Some(it.key()) != self.previous.held_as.key()) {
            let Some(entry) = new.dependency.as_ref().filter(|entry| !entry.repository.is_empty()) else { continue };
            let old = self.previous.chart.subcharts()?.iter().find(|old| old.key() == new.key());
            let Some(old) = old.filter(|old| old.chart.version() != new.chart.version()) else { continue };
            Move::new(new.key(), old.chart.version(), new.chart.version()).add_to(&mut followed.charts);
            // The merge has brought a fork the values that upstream chose for its own dependencies.
            if self.wanted.upstream.is_none() || !plan.upstream.metadata.dependencies.contains(entry) {
                let follow = Follow::of_dependency(&old.chart, &new.chart, &self.previous.chart, new.key())?;
                followed.extend(edit_chart(tree, |files| follow.apply(files))?);
            }
        }
        Ok(followed)
    }

    fn follow_application(&self, tree: &mut Tree, plan: &SyncPlan, from: &Chart, version: &str) -> Result<Followed> {
        let key = self.previous.held_as.key();
        let follow = Follow::of_application(&plan.upstream, from, key, version)?;
        let mut followed = edit_chart(tree, |files| follow.apply(files))?;
        // A wrapped chart reads its own appVersion, so a tag that was left to that has to be written out.
        if key.is_some() {
            for Move { what, from, to } in followed.images.clone() {
                retag(tree, &Retag { name: what, tag: to, from: Some(from) })?;
            }
            if followed.images.is_empty() && !followed.is_empty() && self.wanted.images.is_empty() {
                followed.leave(
                    "Every image",
                    version,
                    "keeps its tag: none named the old appVersion. `--image` sets one",
                );
            }
        }
        Ok(followed)
    }
}

fn retag(tree: &mut Tree, image: &Retag) -> Result<Followed> {
    let chart = tree.chart()?;
    edit_chart(tree, |files| image.apply(&chart, files))
}

fn add_remarks(remarks: &mut Remarks, earlier: Remarks) {
    for (said, earlier) in [(&mut remarks.notes, earlier.notes), (&mut remarks.warnings, earlier.warnings)] {
        said.retain(|remark| !earlier.contains(remark));
        said.extend(earlier);
    }
}

fn edit_chart<T>(tree: &mut Tree, edit: impl FnOnce(&mut Files) -> Result<T>) -> Result<T> {
    let mut files = tree.chart_folder();
    let result = edit(&mut files)?;
    tree.update_chart(&tree.chart_folder(), &files);
    Ok(result)
}
