//! `package-duplicate`: a package that the umbrella enables twice.

use super::{Package, Umbrella};
use crate::report::{Finding, Severity};
use crate::text;

pub const ID: &str = "package-duplicate";

pub fn check(umbrella: &Umbrella<'_>) -> Vec<Finding> {
    let repeats = |(index, later): (usize, &Package<'_>)| {
        let earlier = umbrella.packages[..index].iter().filter(|earlier| earlier.is_selected || later.is_selected);
        earlier.filter_map(|earlier| compare(earlier, later)).next()
    };
    umbrella.packages.iter().enumerate().filter_map(repeats).collect()
}

/// One chart may well be installed twice, as gateways are, so long as the releases keep out of each other's way.
fn compare(earlier: &Package<'_>, later: &Package<'_>) -> Option<Finding> {
    let (one, other) = (earlier.release, later.release);
    let is_beside = one.release_namespace() == other.release_namespace();
    let shared = shared_objects(earlier, later);
    let (severity, evidence) = if one.key() == other.key() {
        (Severity::Error, "the umbrella renders its HelmRelease twice".to_owned())
    } else if !earlier.shares_cluster_with(later) {
        return None;
    } else if one.release_name() == other.release_name()
        && (is_beside || one.storage_namespace() == other.storage_namespace())
    {
        (Severity::Error, "two HelmReleases claim one release name".to_owned())
    } else if !shared.is_empty() {
        (Severity::Error, format!("two releases of it would own {}", text::some_of(shared, 3)))
    } else if is_beside && one.name() == other.name() {
        (Severity::Warning, "two HelmReleases of this name install into one namespace".to_owned())
    } else {
        return None;
    };
    let (subject, twin) = if later.is_selected { (later, earlier) } else { (earlier, later) };
    let describe = |package: &Package<'_>| {
        let release = package.release;
        format!(
            "HelmRelease {}, the release {} in {}",
            release.key(),
            release.release_name(),
            release.release_namespace()
        )
    };
    let finding =
        Finding::new(severity, ID, subject.release.id(), format!("this package is enabled twice: {evidence}"))
            .detail("as", describe(subject))
            .detail("and as", describe(twin))
            .help("turn one of them off in the umbrella's values");
    Some(subject.owns(finding).at(twin.location()))
}

fn shared_objects<'a>(one: &Package<'a>, other: &Package<'a>) -> Vec<&'a str> {
    let of_one_chart = one.inventory.zip(other.inventory).filter(|(one, other)| one.chart == other.chart);
    let shared = of_one_chart.into_iter().flat_map(|(one, other)| one.owned.intersection(&other.owned));
    shared.map(|(id, _)| id.as_str()).collect()
}
