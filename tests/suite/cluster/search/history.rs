//! What operators do to a cluster, at random.

use super::charts::{BUILT_FOR, FIELDS, Family, RELEASES};
use crate::support::random::Random;

/// Building a family's packages costs more than a history, so this many seeds share one.
const SEEDS_PER_FAMILY: u64 = 5;
pub const NAMES: [&str; 3] = [BUILT_FOR, "other", "third"];

#[derive(Debug)]
pub struct History {
    pub family: Family,
    pub is_helm4: bool,
    pub installer: Installer,
    /// The deployer has only the rights that upstream's chart needs, and `get` on CRDs.
    pub has_few_rights: bool,
    /// The fields that users set in their objects.
    pub used: Vec<&'static str>,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Installer {
    Helm,
    /// It applies server-side with Helm 4, and not with Helm 3.
    Flux(Policy),
    ArgoCd,
}

/// A HelmRelease's `crds`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Policy {
    Skip,
    Create,
    CreateReplace,
}

#[derive(Debug, Clone, Copy)]
pub enum Step {
    Deploy(Deploy),
    Uninstall(&'static str),
    /// `kubectl create` of one release's Widget CRD.
    CreateByHand(usize),
    /// `kubectl replace` of each CRD with itself, less its labels and annotations.
    Replace,
    InjectCaBundle,
}

#[derive(Debug, Clone, Copy)]
pub struct Deploy {
    pub name: &'static str,
    pub release: usize,
    /// On the package's side. Before the move, both sides deploy upstream's chart.
    pub is_packaged: bool,
    pub crds: bool,
    pub legacy_crds: bool,
    pub gadgets: bool,
    pub persistence: bool,
    pub broken: bool,
}

impl Deploy {
    pub fn values(&self, prefix: &str) -> String {
        let mut values = vec![("legacyCRDs", self.legacy_crds), ("gadgets", self.gadgets)];
        values.extend([("persistence", self.persistence), ("broken", self.broken)]);
        values.extend((!self.crds).then_some(("installCRDs", false)));
        let assignments: Vec<String> = values.iter().map(|(key, value)| format!("{prefix}{key}={value}")).collect();
        format!("--set={}", assignments.join(","))
    }
}

impl History {
    pub fn of_seed(seed: u64) -> Self {
        let family = Family::new(seed / SEEDS_PER_FAMILY);
        let mut random = Random(!seed);
        let flux = Installer::Flux(random.pick(&[Policy::Skip, Policy::Create, Policy::Create, Policy::CreateReplace]));
        let installer =
            random.pick(&[Installer::Helm, Installer::Helm, Installer::Helm, flux, flux, Installer::ArgoCd]);
        let mut deploy = Deploy {
            name: random.pick(&NAMES[..2]),
            release: random.pick(&[0, 0, 0, 1, 2]),
            is_packaged: random.one_in(2),
            crds: true,
            legacy_crds: random.one_in(5),
            gadgets: random.one_in(2),
            persistence: random.one_in(2),
            broken: false,
        };
        let mut steps = Vec::new();
        if random.one_in(6) {
            steps.push(Step::CreateByHand(random.below(RELEASES)));
            // A wrapper's own switch is off already, so its user cannot be heard.
            deploy.crds = family.is_wrapped || random.one_in(2);
        }
        steps.push(Step::Deploy(deploy));
        for _ in 0..2 + random.below(2) {
            match random.below(12) {
                0 | 1 => steps.push(Step::Replace),
                2 | 3 if family.converts => steps.push(Step::InjectCaBundle),
                4 if installer != Installer::ArgoCd => steps.push(Step::Uninstall(deploy.name)),
                5 => deploy.name = random.pick(&NAMES),
                _ => {}
            }
            deploy.is_packaged = true;
            deploy.release = (deploy.release + random.pick(&[0, 1, 1, 1, 2])) % RELEASES;
            deploy.crds ^= !family.is_wrapped && random.one_in(8);
            deploy.gadgets ^= random.one_in(5);
            deploy.broken = installer != Installer::ArgoCd && random.one_in(10);
            steps.push(Step::Deploy(deploy));
        }
        Self {
            family,
            is_helm4: random.one_in(2),
            installer,
            has_few_rights: installer != Installer::ArgoCd && random.one_in(3),
            used: FIELDS.into_iter().filter(|_| random.one_in(2)).collect(),
            steps,
        }
    }
}
