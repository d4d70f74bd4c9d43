//! What Helm's records of the release say about the next upgrade.

use anyhow::Result;

use super::{Subject, Survey};
use crate::helm::chart::{Chart, values};
use crate::helm::render::{Helm, Secrets};
use crate::k8s::ObjectRef;
use crate::release::reused_values;
use crate::report::{CheckId, Finding};
use crate::util::context::Context;
use crate::util::text::word;
use crate::yaml;

/// Helm takes a pending revision for an operation in progress, however old it is.
pub fn stuck(survey: &Survey<'_>) -> Option<Finding> {
    let subject = survey.subject;
    let last = survey.history.revision()?;
    let pending = last.pending.as_ref()?;
    let namespace = word(&last.storage_namespace);
    let remedy = match &pending.last_deployed {
        Some(revision) => {
            format!(
                "`{} rollback {} {} -n {namespace}`, which frees the release even if it fails",
                subject.commands.helm,
                word(&subject.options.name),
                word(revision)
            )
        }
        // An uninstall would delete what the install has made so far.
        None => {
            format!("`{} delete {} -n {namespace}`, and install again", subject.commands.kubectl, word(&pending.record))
        }
    };
    let message = format!(
        "revision {} has been {} since {}, so Helm will refuse to upgrade",
        pending.revision, pending.status, pending.since
    );
    let finding = Finding::error(CheckId::ReleaseStuck, ObjectRef::other("Release", &subject.options.name), message);
    Some(finding.help(format!("if no Helm is still working on it, run {remedy}")))
}

/// Renders the subject as `--reuse-values` does: the last revision's defaults take the place of the chart's.
pub fn reuse_values(context: &Context, subject: &mut Subject) -> Result<Option<Finding>> {
    let release = ObjectRef::other("Release", &subject.options.name);
    let history = subject.cluster.history(&subject.options.name, &subject.options.namespace)?;
    let Some(last) = history.revision() else {
        let message = "no revision of this release can be read, so it was checked without --reuse-values";
        let help = "check --name and -n, and run preflight as the user who will upgrade";
        return Ok(Some(Finding::warning(CheckId::ValuesReused, release, message).help(help)));
    };
    let mut files = subject.chart.files().clone();
    let defaults = values::merged([&last.defaults, &last.values]);
    files.insert("values.yaml".to_owned(), yaml::to_string(&defaults).into_bytes().into());
    let chart = Chart::new(files)?;
    subject.options.values.insert(0, last.values.clone());
    subject.values = subject.options.supplied_values()?;
    match Helm::locate(context)?.render(&chart, &subject.options) {
        Ok(objects) => {
            let finding = reused_values::old_images(&subject.options.name, &objects, &subject.objects);
            subject.chart = chart;
            subject.objects = objects;
            Ok(finding)
        }
        Err(error) => {
            let said = Secrets::by_key(&defaults).mask(&format!("{error:#}"), &subject.chart);
            let finding =
                Finding::error(CheckId::ValuesReused, release, "with --reuse-values, the chart does not render")
                    .detail("helm", said)
                    .detail("so", "the rest of this report is for the new chart's defaults");
            Ok(Some(finding.help(reused_values::HELP)))
        }
    }
}
