//! Chooses how to judge each object: as a built-in kind, by its CRD's contract, or by the conventions.

use std::collections::BTreeMap;

use super::{Assessment, Contract, Health, Signal, builtin};
use crate::crd::Crd;
use crate::health::config::HealthConfig;
use crate::k8s::is_builtin;
use crate::k8s::{Lookup, Object, ObjectRef};

#[derive(Debug, Clone)]
pub struct Judged {
    pub id: ObjectRef,
    pub verdict: Assessment,
    /// False where the object's kind is known to give no signal: it is Unknown, and nothing waits for it.
    pub has_signal: bool,
    /// A failure that the conventions see in an object that its contract calls Healthy.
    pub doubt: Option<String>,
    /// What may explain the verdict, such as a Secret that does not exist.
    pub clues: Vec<String>,
    /// The places of its dependencies in the list of judged objects.
    pub needs: Vec<usize>,
}

impl Judged {
    pub fn new(id: ObjectRef, verdict: Assessment) -> Self {
        Self { id, verdict, has_signal: true, doubt: None, clues: Vec::new(), needs: Vec::new() }
    }

    pub fn is_unhealthy(&self) -> bool {
        self.has_signal && self.verdict.health != Health::Healthy
    }
}

pub struct Judge<'a> {
    config: &'a HealthConfig,
    /// By group, then kind.
    contracts: BTreeMap<String, BTreeMap<String, Contract>>,
}

impl<'a> Judge<'a> {
    pub fn new(config: &'a HealthConfig) -> Self {
        Self { config, contracts: BTreeMap::new() }
    }

    /// Replaces what was known of the CRD's kind.
    pub fn learn(&mut self, crd: Crd<'_>) {
        let (group, kind) = (crd.resource_group(), crd.resource_kind());
        let contract = Contract::of_crd(crd, self.config.kind(group, kind));
        self.contracts.entry(group.to_owned()).or_default().insert(kind.to_owned(), contract);
    }

    /// Whether the kind's CRD would tell it anything new.
    pub fn lacks_crd(&self, group: &str, kind: &str) -> bool {
        !is_builtin(group) && self.contract(group, kind).is_none()
    }

    fn contract(&self, group: &str, kind: &str) -> Option<&Contract> {
        self.contracts.get(group)?.get(kind)
    }

    pub fn judge(&self, object: &Object) -> Judged {
        let wanted = self.config.kind(object.group(), object.kind());
        let judged = |verdict| Judged::new(object.id(), verdict);
        let no_signal = |why: &str| Judged {
            has_signal: false,
            ..judged(Health::Unknown.because(format!("this kind has no signal of health: {why}")))
        };
        let conventional = || Contract::of_object(&object.value, wanted);
        let failure = || conventional().reading(&object.value).filter(|verdict| verdict.health == Health::Degraded);

        if wanted.is_some_and(|wanted| wanted.is_silent()) {
            return no_signal("kptfile says so");
        }
        if wanted.is_none() && is_builtin(object.group()) {
            return judged(builtin::judge(object));
        }
        let described =
            self.contract(object.group(), object.kind()).filter(|known| known.signal != Signal::Undescribed);
        let Some(contract) = described else { return judged(by_conventions(&conventional(), object)) };
        match (contract.reading(&object.value), contract.signal.shortfall()) {
            (Some(verdict), _) if verdict.health == Health::Healthy => {
                Judged { doubt: failure().map(|failure| failure.message), ..judged(verdict) }
            }
            (Some(verdict), _) => judged(verdict),
            (None, None) => judged(contract.silent()),
            (None, Some(why)) => failure().map_or_else(|| no_signal(why), judged),
        }
    }
}

/// Without a schema, silence may be a kind that never reports or a controller that is down, so it does not pass.
fn by_conventions(contract: &Contract, object: &Object) -> Assessment {
    contract.reading(&object.value).unwrap_or_else(|| {
        if contract.signal == Signal::Full {
            contract.silent()
        } else if object.value["status"].entries().all(|(_, field)| field.is_null()) {
            Health::Progressing.because("it has no status: no signal yet, or a kind that gives none")
        } else {
            Health::Unknown.because("its status has none of the usual signs of health")
        }
    })
}
