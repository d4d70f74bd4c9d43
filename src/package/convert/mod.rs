//! `sync --layout`: turns a fork into a wrapper or back, and compares what the two render.

mod profiles;
mod templates;
mod to_fork;
mod to_wrapper;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};

use self::profiles::ValueMove;
use super::changes::{self, ProfilePair, Side};
use super::plan::{self, SyncOptions, SyncPlan};
use super::render_diff::{self, RenderDiff};
use super::target::{RenderFlags, Target};
use super::tree::{Tree, in_chart};
use super::{KPTFILE, LOCK, Layout, Lock, edits, git_attributes, own_version, verify};
use crate::helm::chart::{Chart, Files};
use crate::helm::render::{Helm, RenderOptions};
use crate::package::readme;
use crate::release::compare::StorageHistory;
use crate::release::model::Installer;
use crate::release::renders::Renders;
use crate::report::{Finding, Report, Section, Severity};
use crate::source::{Fetcher, Policy};
use crate::util::context::{Context, Outcome};
use crate::util::error::{Help, problem};
use crate::util::text::{count, some_of};
use crate::yaml;

/// Where the edits go that the new layout cannot hold.
const DROPPED_EDITS: &str = "edits-before-conversion.patch";

/// The maintainer's files of the chart in the new layout.
struct Converted {
    files: Files,
    values: ValueMove,
    /// The edits that it cannot hold.
    dropped: Vec<Dropped>,
    /// What it did besides moving values.
    notes: Vec<String>,
}

struct Dropped {
    file: String,
    why: String,
}

impl Dropped {
    fn new(file: &str, why: impl Into<String>) -> Self {
        Self { file: file.to_owned(), why: why.into() }
    }
}

/// `umbrellas` has the options of each profile whose values an umbrella gives.
pub fn run(
    context: &Context,
    layout: Layout,
    options: &SyncOptions,
    umbrellas: &BTreeMap<String, RenderOptions>,
) -> Result<Outcome> {
    let mut tree = Tree::open(context)?;
    let conflicts = plan::conflict_markers(&tree);
    if !conflicts.is_empty() {
        return Report::from(conflicts).print(context);
    }
    let name = if layout == Layout::Wrap { "wrapper" } else { "fork" };
    match tree.kptfile()?.layout {
        present if present == layout => {
            context.status("Unchanged", format!("the package is a {name} already"));
            return Report::listing().print(context);
        }
        Layout::Wrap | Layout::Fork => {}
        Layout::Crds | Layout::Own => bail!(problem(
            format!("only a fork or a wrapper converts, and {KPTFILE} has another `layout`"),
            "start a new package with `crdpack init SOURCE --layout`"
        )),
    }

    // Here --force accepts differences. It must not replace any file unasked.
    let (is_forced, options) = (options.force, &SyncOptions { force: false, ..options.clone() });
    let fetcher = Fetcher::new(context)?;
    let synced = plan::plan(context, &fetcher, &mut tree, options)?;
    if !synced.forbidden_edits.is_empty() {
        return Report::from(synced.forbidden_edits).print(context);
    }
    let old = Target::planned(context, tree.chart()?, &synced.kptfile, &RenderFlags::default())?;
    let profiles = verify::profiles::plan(&old, &[], &[])?;
    tree.unstrip()?;
    let mut ours = tree.chart_folder();
    ours.retain(|path, _| !synced.lock.files.contains_key(&in_chart(path)));
    let pin = synced.lock.require_upstream()?;
    let fetched = fetcher.chart(&pin.source, Some(pin), Policy::default())?;
    let whole = plan::with_dependencies(&fetcher, &fetched, &synced.lock.dependencies, Policy::default())?.0.chart;
    let converted = match layout {
        Layout::Wrap => to_wrapper::convert(&old.chart, &ours, &fetched, &whole)?,
        _ => to_fork::convert(&old.chart, &ours, &fetched.chart)?,
    };

    tree.update_chart(&ours, &converted.files);
    tree.edit(KPTFILE, |text| yaml::edit::set(&yaml::edit::remove(text, &["editable"])?, &["layout"], &json!(layout)))?;
    tree.write(LOCK, Lock { layout, edited: BTreeMap::new(), ..synced.lock.clone() }.to_text()?);
    let moved = profiles::move_values(context, &mut tree, &converted.values)?;
    let version = own_version::raise_for(
        &mut tree,
        &format!("Made the chart a {name} of {}. {}", whole.name(), converted.values),
    )?;
    let options = &SyncOptions { policy: Policy::default(), has_edited: true, ..options.clone() };
    let plan = plan::plan(context, &fetcher, &mut tree, options)
        .with_context(|| format!("the package does not build as a {name}"))
        .help(
            "nothing was written. Make the file that is named work in both layouts, or move it away for the conversion",
        )?;
    let new = tree.chart()?;

    let with_umbrella = |it: verify::profiles::ProfilePlan| verify::profiles::ProfilePlan {
        options: umbrellas.get(&it.name).cloned().unwrap_or(it.options),
        ..it
    };
    let profiles: Vec<_> = profiles.into_iter().map(with_umbrella).collect();
    let (diffs, findings) = compare(context, &profiles, [&old.chart, &new], &converted.values)?;
    let different = diffs.iter().map(|diff| diff.different.len()).max().unwrap_or_default();
    let is_written = is_forced || (different == 0 && converted.dropped.is_empty());

    let mut notes = converted.notes.clone();
    notes.push(match version {
        Some(version) => format!("the package's version becomes {version}"),
        None => format!("the package's own version stays at {}: raise it before publishing", new.version()),
    });
    notes.extend(moved.files.iter().map(|file| format!("the values in `{file}` have moved too")));
    let stale = readme::refresh(context, &mut tree, layout, [&old.chart, &new])?;
    notes.extend(stale.into_iter().map(|(path, why)| format!("{path} {why}")));
    if is_written {
        keep_dropped_edits(&mut tree, &converted.dropped, &ours, &fetched.chart, layout, &mut notes)?;
        write(context, &fetcher, &mut tree, &plan, !moved.files.is_empty())?;
        synced.remarks.say(context);
    }

    let dropped: Vec<String> = converted.dropped.iter().map(|it| format!("`{}`: {}", it.file, it.why)).collect();
    let needs = live_needs(&converted.values, &diffs, &moved.elsewhere, umbrellas);
    let mut report = Report { findings, ..Report::listing() };
    let data = json!({"layout": layout, "written": is_written, "renders": diffs, "dropped": dropped, "live": needs});
    report.data.insert("conversion".into(), data);
    report.sections = render_diff::sections(context, &diffs);
    report.sections.extend(Section::list(&format!("Edits that a {name} cannot hold"), dropped));
    report.sections.extend(Section::list("Changes", notes));
    report.sections.extend(Section::list("A live release", needs));
    let _ = report.print(context)?;
    if !is_written {
        context.error(&problem(
            format!(
                "as a {name}, the package renders {} otherwise and loses {}, so nothing was written",
                count(different, "object"),
                count(converted.dropped.len(), "edit")
            ),
            "replace each edit with a value or a template of your own, or convert all the same with --force",
        ));
        return Ok(Outcome::Failed);
    }
    context.status("Converted", format!("the package to a {name} of {} {}", whole.name(), whole.version()));
    Ok(Outcome::Passed)
}

/// The objects of each profile, and what an upgrade from the old layout to the new one would break.
fn compare(
    context: &Context,
    profiles: &[verify::profiles::ProfilePlan],
    [old, new]: [&Chart; 2],
    values: &ValueMove,
) -> Result<(Vec<RenderDiff>, Vec<Finding>)> {
    let (helm, mut diffs, mut pairs) = (Helm::locate(context)?, Vec::new(), Vec::new());
    for profile in profiles {
        let options = profile.options.with_only(values.apply(&profile.options.supplied_values()?));
        let options = options.with_render_only(values.apply(&profile.options.render_only));
        let (diff, [before, after]) =
            render_diff::compare(&helm, &profile.name, (old, &profile.options), (new, &options))
                .map_err(|error| profile.blame(error))?;
        diffs.push(diff);
        pairs.push(ProfilePair {
            profile: profile.name.clone(),
            existing: profile.existing.clone(),
            installer: Installer::named(None),
            old: Side::new(Some(old), &profile.options, Renders::fixed(before)),
            new: Side::new(Some(new), &options, Renders::fixed(after)),
        });
    }
    let mut findings = changes::in_profiles(context, &pairs, StorageHistory::new(), false)?.findings;
    findings.retain(|finding| finding.severity != Severity::Note);
    Ok((diffs, findings))
}

fn keep_dropped_edits(
    tree: &mut Tree,
    dropped: &[Dropped],
    ours: &Files,
    upstream: &Chart,
    layout: Layout,
    notes: &mut Vec<String>,
) -> Result<()> {
    let files: BTreeSet<&String> = dropped.iter().map(|it| &it.file).collect();
    let original = |path: &String| upstream.files().get(path).filter(|_| layout == Layout::Wrap);
    let edits = files.into_iter().filter_map(|path| edits::edit(path, original(path), ours.get(path)));
    let patch: String = edits.map(|edit| edit.patch).collect();
    if !patch.is_empty() {
        notes.push(format!("the edits that are dropped are in `{DROPPED_EDITS}`, which you can delete"));
        tree.include(DROPPED_EDITS)?;
        tree.edit(DROPPED_EDITS, |earlier| Ok(format!("{earlier}{patch}")))?;
    }
    Ok(())
}

fn write(context: &Context, fetcher: &Fetcher, tree: &mut Tree, plan: &SyncPlan, has_moved_files: bool) -> Result<()> {
    git_attributes::mark(context, tree, &git_attributes::patterns(tree, &plan.lock))?;
    tree.commit(context)?;
    plan.remarks.say(context);
    // A plan reads the profiles' files from the disk, so the lock's digest is of their old text.
    if has_moved_files {
        plan::plan(context, fetcher, tree, &SyncOptions::default())?;
        tree.commit(context)?;
    }
    Ok(())
}

fn live_needs(
    values: &ValueMove,
    diffs: &[RenderDiff],
    elsewhere: &[String],
    umbrellas: &BTreeMap<String, RenderOptions>,
) -> Vec<String> {
    let mut needs = vec![format!(
        "{values}. Move each release's values in the same upgrade, and do not use `--reuse-values`: Helm ignores a value \
         that is left in its old place"
    )];
    needs.extend(elsewhere.iter().map(|file| format!("`{file}` is outside the package, so move its values yourself")));
    for (profile, options) in umbrellas {
        let given = options.supplied_values().unwrap_or(Value::Null);
        if values.apply(&given) != given {
            needs.push(format!(
                "the umbrella of the profile `{profile}` must move its values; it was compared as if it had"
            ));
        }
    }
    let restarts: BTreeSet<&String> = diffs.iter().flat_map(|diff| &diff.restarts).collect();
    needs.push(match restarts.is_empty() {
        true => "no pod template changes in these profiles".to_owned(),
        false => format!("the pods of {} restart", some_of(restarts, 8)),
    });
    needs.push("keep its name and namespace, and run `crdpack preflight` on the cluster before the upgrade".to_owned());
    needs
}
