//! `outdated`: the releases that are newer than the pinned ones.

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use crate::bump::registry::images_of;
use crate::k8s::images::Name;
use crate::package::target::{RenderFlags, Target};
use crate::package::{Kptfile, Lock, PackageFile, images};
use crate::report::{Report, Section};
use crate::source::version::{self, Range, Version};
use crate::source::{Fetcher, Pin, SourceSpec, image_tag};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text;
use crate::util::threads::side_by_side;

#[derive(Serialize)]
struct OutdatedRow {
    name: String,
    source: String,
    /// `upstream` or `dependency`.
    role: &'static str,
    current: String,
    latest: String,
    /// Newest first.
    newer: Vec<String>,
}

/// Pre-releases count only for a chart that is pinned to one, as in Helm's `>VERSION`.
pub fn run(context: &Context, range: Option<&str>, with_images: bool) -> Result<Report> {
    if with_images {
        images::require_network(context, "--images")?;
    }
    range.map(Range::parse).transpose()?;
    let (upstream, lock) = (Kptfile::load(&context.dir)?.upstream, Lock::find(&context.dir)?);
    let fetcher = Fetcher::new(context)?;
    let locked = lock.as_ref().and_then(|lock| lock.upstream.as_ref());
    let mut charts = Vec::from_iter(upstream.as_ref().map(|spec| ("upstream", spec, locked, range)));
    let dependencies = lock.iter().flat_map(|lock| &lock.dependencies).filter(|pin| pin.source.own_path().is_none());
    charts.extend(dependencies.map(|pin| ("dependency", &pin.source, Some(pin), None)));
    let standings: Vec<Result<OutdatedRow>> =
        charts.into_par_iter().map(|(role, spec, pin, range)| standing(&fetcher, role, spec, pin, range)).collect();
    let mut standings = standings.into_iter();
    let upstream = upstream.as_ref().and_then(|_| standings.next()).transpose()?;
    // A dependency that is out of reach must not hide upstream's releases.
    let warn = |error: &anyhow::Error| context.warn(format!("{error:#}"));
    let dependencies = standings.filter_map(|standing| standing.inspect_err(warn).ok());
    let standings: Vec<OutdatedRow> = upstream.into_iter().chain(dependencies).collect();

    let row = |chart: &OutdatedRow| {
        let newer = match chart.newer.is_empty() {
            true if range.is_some() && chart.role == "upstream" => "none in that range".to_owned(),
            true => "up to date".to_owned(),
            false => text::some_of(&chart.newer, 10),
        };
        vec![chart.name.clone(), chart.current.clone(), chart.latest.clone(), newer]
    };
    let (mut report, mut rows) = (Report::listing(), standings.iter().map(row).collect::<Vec<_>>());
    if with_images {
        let images = image_standings(context, &fetcher)?;
        rows.extend(images.iter().map(ImageStanding::row));
        report.data.insert("images".to_owned(), serde_json::to_value(images)?);
    }
    let what = if with_images { "Chart or image" } else { "Chart" };
    report.sections.push(Section::table("Releases", &[what, "Current", "Latest", "Newer"], rows));
    report.data.insert("charts".to_owned(), serde_json::to_value(standings)?);
    Ok(report)
}

fn standing(
    fetcher: &Fetcher,
    role: &'static str,
    spec: &SourceSpec,
    pin: Option<&Pin>,
    range: Option<&str>,
) -> Result<OutdatedRow> {
    // The lock says what a range came to, unless kptfile has moved on since.
    let locked = pin.filter(|pin| pin.source.version == spec.version).and_then(|pin| pin.version.as_deref());
    let Some(current) = locked.or(spec.version.as_deref()).and_then(Version::parse) else {
        return Err(problem(format!("the version in use of {spec} is not known yet"), "run `crdpack sync` first"));
    };
    let newer = version::newer(fetcher.versions(spec)?, &current.to_string(), range);
    let source = spec.with_version(&current.to_string()).to_string();
    Ok(OutdatedRow {
        name: pin.and_then(|pin| pin.name.clone()).or(spec.chart.clone()).unwrap_or_else(|| source.clone()),
        source,
        role,
        latest: newer.first().cloned().unwrap_or_else(|| current.to_string()),
        current: current.to_string(),
        newer,
    })
}

#[derive(Serialize)]
struct ImageStanding {
    repository: String,
    current: String,
    /// Newest first.
    newer: Vec<String>,
    /// Why the newer tags are not known.
    unknown: Option<&'static str>,
}

impl ImageStanding {
    fn row(&self) -> Vec<String> {
        let (latest, newer) = match (self.unknown, self.newer.first()) {
            (Some(why), _) => ("?", why.to_owned()),
            (None, Some(latest)) => (latest.as_str(), text::some_of(&self.newer, 5)),
            (None, None) => (self.current.as_str(), "up to date".to_owned()),
        };
        vec![self.repository.clone(), self.current.clone(), latest.to_owned(), newer]
    }
}

/// Of each image that the chart declares, or renders in any profile.
fn image_standings(context: &Context, fetcher: &Fetcher) -> Result<Vec<ImageStanding>> {
    let target = Target::load(context, None, &RenderFlags::default())?;
    let images = Vec::from_iter(images_of(context, &target.chart, &target)?);
    side_by_side(&images, |image| {
        let name = Name::parse(image);
        let current = name.tag_or_latest().or(name.digest).unwrap_or_default().to_owned();
        let newer = match image_tag::is_version(&current).then(|| fetcher.image_tags(image)) {
            Some(Ok(listed)) => Ok(image_tag::neighbours(&current, &listed).newer),
            Some(Err(error)) => {
                context.warn(format!("cannot list the tags of {}: {error:#}", name.repository));
                Err("the registry did not list its tags")
            }
            None => Err("the tag is no version"),
        };
        let unknown = newer.as_ref().err().copied();
        Ok(ImageStanding { repository: name.repository.to_owned(), current, newer: newer.unwrap_or_default(), unknown })
    })
}
