//! What an operator can do, and the random sequence that a seed stands for.

use super::charts::{NEWEST, Shape, Source};

#[derive(Debug, Clone, PartialEq)]
pub struct Sequence {
    pub shape: Shape,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    pub helm: Helm,
    pub release: Release,
    pub action: Action,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Helm {
    V3,
    V4,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Release {
    /// The one that `kptfile` names.
    Kptfile,
    Other,
}

impl Release {
    pub const ALL: [Self; 2] = [Self::Kptfile, Self::Other];

    pub fn other(self) -> Self {
        if self == Self::Kptfile { Self::Other } else { Self::Kptfile }
    }

    /// Also its namespace.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kptfile => "widgets",
            Self::Other => "other",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    /// An install, or an upgrade if the release exists.
    Deploy(Deploy),
    Rollback {
        revisions: usize,
    },
    Uninstall,
    /// `crdpack apply`. With `force`, the operator adds each flag that a refusal names.
    Apply {
        version: u8,
        force: bool,
    },
    /// `kubectl replace` or `create` with upstream's files. The operator takes care to drop no field.
    Replace {
        version: u8,
    },
    /// Another tool sets its own `managed-by` label.
    Relabel,
    InjectCaBundle,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Deploy {
    pub source: Source,
    pub version: u8,
    pub by: Driver,
    /// The API server refuses one object.
    pub broken: bool,
    /// A value turns a templated CRD off.
    pub gizmos_off: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Driver {
    /// With `force`, the operator adds the flags that get past a stop.
    Operator {
        force: bool,
    },
    Flux {
        crds: Policy,
        server_side: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Policy {
    Skip,
    Create,
    CreateReplace,
}

impl Sequence {
    pub fn of_seed(seed: u64) -> Self {
        let mut random = Random(seed);
        let (shape, length) = (random.pick(&Shape::ALL), 5 + random.below(4));
        let first_helm4_step = [length, 0, 1 + random.below(length - 1)][(seed % 3) as usize];
        let mut generator = Generator {
            usual_release: random.pick(&[Release::Kptfile, Release::Kptfile, Release::Other]),
            flux_percent: random.pick(&[0, 0, 80]),
            version: random.pick(&[1, 1, 2, 2, 3]),
            revisions: [0, 0],
            random,
        };
        let step = |index| generator.step(if index < first_helm4_step { Helm::V3 } else { Helm::V4 }, index == 0);
        Self { shape, steps: (0..length).map(step).collect() }
    }

    /// The same steps with upstream's chart and no crdpack, each at the same index.
    pub fn twin(&self) -> Vec<Option<Step>> {
        let without_crdpack = |step: &Step| match step.action {
            Action::Deploy(it) => {
                Some(Step { action: Action::Deploy(Deploy { source: Source::Upstream, ..it }), ..*step })
            }
            Action::Apply { .. } => None,
            _ => Some(*step),
        };
        self.steps.iter().map(without_crdpack).collect()
    }
}

struct Generator {
    random: Random,
    usual_release: Release,
    flux_percent: usize,
    /// The last one deployed.
    version: u8,
    /// Of each release, if no step is stopped.
    revisions: [usize; 2],
}

impl Generator {
    fn step(&mut self, helm: Helm, is_first: bool) -> Step {
        let release = if self.random.chance(30) { self.random.pick(&Release::ALL) } else { self.usual_release };
        let revisions = self.revisions[release as usize];
        let action = match self.random.below(100) {
            _ if is_first => Action::Deploy(self.deploy(helm, 50)),
            0..16 if revisions > 1 => Action::Rollback { revisions: self.random.pick(&[1, 1, 2]).min(revisions - 1) },
            16..25 if revisions > 0 => Action::Uninstall,
            25..33 => Action::Apply { version: self.nearby_version(), force: self.random.chance(50) },
            33..43 => Action::Replace { version: self.nearby_version() },
            43..49 => Action::Relabel,
            49..56 => Action::InjectCaBundle,
            _ => {
                self.version = self.nearby_version();
                Action::Deploy(self.deploy(helm, 12))
            }
        };
        self.revisions[release as usize] = match action {
            Action::Deploy(_) | Action::Rollback { .. } => revisions + 1,
            Action::Uninstall => 0,
            _ => revisions,
        };
        Step { helm, release, action }
    }

    fn nearby_version(&mut self) -> u8 {
        self.version.saturating_add_signed(self.random.pick(&[-2, -1, -1, 0, 0, 1, 1, 1, 2])).clamp(1, NEWEST)
    }

    fn deploy(&mut self, helm: Helm, upstream_percent: usize) -> Deploy {
        let random = &mut self.random;
        let by = if random.chance(self.flux_percent) {
            let crds = random.pick(&[Policy::Skip, Policy::Create, Policy::Create, Policy::CreateReplace]);
            Driver::Flux { crds, server_side: helm == Helm::V4 && random.chance(60) }
        } else {
            Driver::Operator { force: random.chance(75) }
        };
        let source = if random.chance(upstream_percent) { Source::Upstream } else { Source::Package };
        Deploy { source, version: self.version, by, broken: random.chance(14), gizmos_off: random.chance(14) }
    }
}

/// SplitMix64, so that a seed means the same sequence whatever the version of any library.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
