//! `apply`: preflight, server-side apply of the CRDs, and a wait until they are Established. It never deletes.

use std::time::Duration;

use anyhow::Result;
use rayon::prelude::*;

use crate::release::apply::{Action, await_established, write};
use crate::release::preflight::{self, Desired, Purpose, Shipped, Subject, Survey};
use crate::report::{Report, Severity};
use crate::util::context::{Context, Outcome};
use crate::util::error::Help;
use crate::util::text;

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct ApplyOptions {
    /// Ask the API server what it would do, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also take the CRDs that belong to another Helm release
    #[arg(long)]
    take_ownership: bool,
    /// Apply a CRD even if stored objects would lose a field or stop validating
    #[arg(long)]
    allow_data_loss: bool,
    /// How long to wait until the CRDs are Established, such as 90s or 5m
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = text::duration)]
    timeout: Duration,
}

pub fn run(context: &Context, subject: &Subject, options: ApplyOptions) -> Result<Outcome> {
    let survey = Survey::take(context, subject)?;
    let ApplyOptions { take_ownership, allow_data_loss, .. } = options;
    let mut findings = preflight::findings(&survey, Purpose::Apply { take_ownership, allow_data_loss });
    let tried = preflight::dry_run(&survey)?;
    if let Some((_, forbidden)) = tried.forbidden.into_iter().next() {
        return Err(forbidden);
    }
    findings.extend(tried.rejections);
    if findings.iter().any(|finding| finding.severity == Severity::Error) {
        context.note("no CRD was applied");
        return Report::from(findings).print(context);
    }

    let step = |shipped: &Shipped<'_>| {
        let desired = Desired::new(&survey, shipped);
        let action = Action::of(shipped, &desired);
        if action != Action::Nothing && !options.dry_run {
            write(&subject.cluster, shipped, &desired)?;
        }
        Ok(action)
    };
    let actions: Vec<Action> = (survey.shipped.par_iter().map(step).collect::<Result<_>>())
        .help("some CRDs may be applied already; running `crdpack apply` again is safe")?;
    let changed = text::count(actions.iter().filter(|action| **action != Action::Nothing).count(), "CRD");
    if options.dry_run {
        context.note(format!("this was a dry run: {changed} would be applied"));
    } else {
        findings.extend(await_established(&survey, options.timeout)?);
        context.status("Applied", format!("{changed} of {}", survey.shipped.len()));
    }
    let words = actions.iter().map(|action| action.word(options.dry_run)).collect();
    let mut report = preflight::report(&survey, findings, "action", words);
    report.data.insert("dryRun".to_owned(), options.dry_run.into());
    // Its warnings are about what a flag has just asked for, and the CRDs are applied.
    report.print(&Context { strict: false, ..context.clone() })
}
