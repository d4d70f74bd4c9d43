//! `conversion-placeholder`: a CRD converts through a Service that scaffolding left for someone to fill in.

use crate::checks::chain::{Callee, Chain, ServiceRef, Workload};
use crate::k8s::{Object, selector};
use crate::report::{CheckId, Finding, Severity};

const CHECK: CheckId = CheckId::ConversionPlaceholder;

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    let Callee::Placeholder(called) = chain.caller.target else { return Vec::new() };
    let finding = |severity, message: &str| chain.finding(severity, CHECK, message, &["service"]);
    let finding = match (rewriter(chain, called), &chain.trust.patcher) {
        (Some((workload, service)), _) => finding(
            Severity::Note,
            "this CRD converts through a placeholder until a controller rewrites it",
        )
        .detail("rewriter", format!("{}, which may patch the CRD and knows of Service {service}", workload.id())),
        (None, Some(patcher)) => {
            finding(Severity::Warning, "this CRD converts through a placeholder, which may never be rewritten").detail(
                "rewriter",
                format!("perhaps {}, which may patch the CRD but is not given a Service's name", patcher.workload.id()),
            )
        }
        (None, None) => finding(Severity::Error, "this CRD converts through a placeholder, and nothing rewrites it"),
    };
    vec![finding.edit_or(
        "point it at the webhook's Service, as `crds.conversion` in kptfile does, or set `strategy: None`",
        "let a crdpack package extract the CRD, and name the webhook's Service in its `crds.conversion`",
    )]
}

/// A workload that may patch the CRD, and the Service that its settings name, or that it serves under a like name.
fn rewriter<'a>(chain: &Chain<'a>, called: ServiceRef<'_>) -> Option<(&'a Workload<'a>, &'a str)> {
    let cluster = chain.cluster;
    cluster.workloads.patchers().filter(|workload| chain.caller.right_to_change(workload).is_some()).find_map(
        |workload| {
            let told = workload.values_of(|name| name.contains("service") || name.contains("svc")).unwrap_or_default();
            let is_meant = |service: &&Object| {
                told.contains(&service.name())
                    || (cluster.is_ours(service)
                        && service.name().ends_with(called.name)
                        && selector::has_labels(&service.spec()["selector"], workload.labels()))
            };
            cluster.within(workload.namespace, "", "Service").find(is_meant).map(|service| (workload, service.name()))
        },
    )
}
