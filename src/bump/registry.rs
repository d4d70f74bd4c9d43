//! `image-missing`: asks the registries for the images that a bump brings in.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Moved, Previous};
use crate::helm::chart::Chart;
use crate::helm::render::Helm;
use crate::k8s::images;
use crate::package::settings::Settings;
use crate::package::target::{RenderFlags, Target};
use crate::release::images::missing;
use crate::report::{Finding, Report};
use crate::source::Fetcher;
use crate::util::context::Context;
use crate::util::text::count;

pub fn check(context: &Context, fetcher: &Fetcher, previous: &Previous, moved: &Moved) -> Result<Vec<Finding>> {
    let target = Target::planned(context, moved.chart.clone(), &moved.plan.kptfile, &RenderFlags::default())?;
    let (old, new) = (images_of(context, &previous.chart, &target)?, images_of(context, &moved.chart, &target)?);
    let added: Vec<&String> = new.difference(&old).collect();
    context.status("Checking", count(added.len(), "new image"));
    let help = "wait until it is published, or choose another tag with `crdpack bump --image NAME=TAG`";
    let mut report = Report::from(missing(fetcher, &added, help)?);
    Settings::of(context, target.package.as_ref())?.allowed.apply(context, &mut report, |_| false);
    Ok(report.findings)
}

/// Those that the chart declares, or renders for any profile.
pub fn images_of(context: &Context, chart: &Chart, target: &Target) -> Result<BTreeSet<String>> {
    let helm = Helm::locate(context)?;
    let (staged, mut found) = (helm.stage(chart)?, chart.declared_images()?);
    let profiles = target.kptfile().into_iter().flat_map(|kptfile| kptfile.profiles.values());
    for options in profiles.map(|profile| target.profile_options(profile)).chain([Ok(target.options.clone())]) {
        // Values that do not render are for the verification to report.
        let objects = staged.render(&options?).unwrap_or_default();
        found.extend(objects.iter().flat_map(images::of).map(|image| image.reference));
    }
    Ok(found)
}
