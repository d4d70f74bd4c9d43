//! `conversion-placeholder`: a CRD converts through a Service that scaffolding left for someone to fill in.

use crate::checks::chain::{Chain, Target, Workload};
use crate::report::{Finding, Severity};

const CHECK: &str = "conversion-placeholder";

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    if !matches!(chain.caller.target, Target::Placeholder(_)) {
        return Vec::new();
    }
    let finding = |severity, message: &str| chain.finding(severity, CHECK, message, &["service"]);
    let finding = match (rewriter(chain), &chain.trust.patcher) {
        (Some((workload, service)), _) => finding(
            Severity::Note,
            "this CRD converts through a placeholder until a controller rewrites it",
        )
        .detail("rewriter", format!("{}, which may patch the CRD and is told of Service {service}", workload.id())),
        (None, Some(patcher)) => {
            finding(Severity::Warning, "this CRD converts through a placeholder, which may never be rewritten").detail(
                "rewriter",
                format!("perhaps {}, which may patch the CRD but is told of no Service", patcher.workload.id()),
            )
        }
        (None, None) => finding(Severity::Error, "this CRD converts through a placeholder, and nothing rewrites it"),
    };
    vec![
        finding
            .help("point it at the webhook's Service, as `crds.conversion` in kptfile does, or set `strategy: None`"),
    ]
}

/// A workload that may patch the CRD, and the Service that its settings name for a webhook.
fn rewriter<'a>(chain: &Chain<'a>) -> Option<(&'a Workload<'a>, &'a str)> {
    let cluster = chain.cluster;
    cluster.workloads.iter().filter(|workload| chain.caller.right_to_change(workload).is_some()).find_map(|workload| {
        let told = workload.values_of(|name| name.contains("service") || name.contains("svc"))?;
        let mut services = cluster.within(workload.namespace, "", "Service").map(|service| service.name());
        services.find(|service| told.contains(service)).map(|service| (workload, service))
    })
}
