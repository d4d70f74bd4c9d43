//! The checks: one file each, listed by area. No I/O.

mod cert;
mod chain;
mod crd;
mod install_order;
mod package;
pub mod pins;
mod resource;
pub mod site;
pub mod umbrella;
mod unstable;
mod webhook;

use jiff::Timestamp;
use rayon::prelude::*;

pub use package::{RELEASE_LIMIT, crd_no_upgrade_path, hook_holds_data, ignored_values, release_size};
pub use resource::{api_removed, without_crd};
pub use unstable::{may_change_by_itself, needs_second_render};
pub use webhook::mid_upgrade;

use crate::k8s::Object;
pub use crate::release::model::{DeployedBy, Installer, Release};
use crate::report::{Finding, Report};
use chain::{Chain, KnownObjects};

type Check = fn(&Release<'_>) -> Vec<Finding>;
/// A check of one webhook's chain.
type ChainCheck = fn(&Chain<'_>) -> Vec<Finding>;

type Needs = fn(&Object) -> Option<Visibility>;

/// What the checks need that is not part of the release.
pub struct RunOptions {
    pub now: Timestamp,
    pub draws_chains: bool,
}

/// How far from its own package an object can matter to a check.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    Namespace,
    Cluster,
}

/// Under an umbrella, a check sees only those objects of other packages that its `needs` asks for.
pub fn needed_by_others(object: &Object) -> Option<Visibility> {
    [webhook::NEEDS, cert::NEEDS, resource::NEEDS].concat().iter().filter_map(|needs| needs(object)).max()
}

pub fn run(release: &Release<'_>, options: &RunOptions) -> Report {
    let checks = [crd::CHECKS, resource::CHECKS, package::CHECKS, umbrella::CHECKS].concat();
    let (mut report, findings) = rayon::join(
        || follow_chains(release, options),
        || checks.par_iter().flat_map_iter(|check| check(release)).collect::<Vec<_>>(),
    );
    add(release, findings, &mut report);
    report
}

/// Adds what changes by itself, as a second render of the same release shows.
pub fn compare_renders(release: &Release<'_>, rendered_again: Option<&[Object]>, report: &mut Report) {
    if let Some(again) = rendered_again {
        add(release, unstable::check(release, again), report);
    }
}

fn add(release: &Release<'_>, findings: Vec<Finding>, report: &mut Report) {
    report.findings.extend(findings);
    for finding in &mut report.findings {
        finding.object = release.scopes.place(finding.object.clone(), release.namespace);
    }
    report.findings.sort();
    report.findings.dedup();
}

fn follow_chains(release: &Release<'_>, options: &RunOptions) -> Report {
    if release.objects.iter().all(|object| object.webhook_clients().is_empty()) {
        return Report::default();
    }
    let cluster = KnownObjects::after(release);
    let chains = Chain::all(&cluster, options.now);
    let checks = [webhook::CHECKS, cert::CHECKS].concat();
    let judge = |chain: &Chain<'_>| {
        let mut findings: Vec<Finding> = checks.iter().flat_map(|check| check(chain)).collect();
        findings.extend(cert::unverified::check(chain, &findings));
        findings
    };
    let findings: Vec<Finding> = chains.par_iter().flat_map_iter(judge).collect();
    let sections = chains.iter().filter(|_| options.draws_chains).map(Chain::draw).collect();
    Report { sections, ..findings.into() }
}
