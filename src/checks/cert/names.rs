//! `cert-san`: the serving certificate lacks the name that the API server asks for.

use crate::checks::chain::x509::name_covers;
use crate::checks::chain::{CertificateSource, Chain, ServiceRef, Workload, issuance};
use crate::k8s::Lookup;
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;

const CHECK: CheckId = CheckId::CertSan;

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    let Some(called) = chain.route.as_ref().map(|route| route.called).filter(|_| !chain.trust.is_skipped) else {
        return Vec::new();
    };
    let host = called.host();
    let finding = match chain.serving.as_ref().map(|serving| &serving.source) {
        Some(CertificateSource::Issued(certificate)) => (!issuance::covers(certificate, &host)).then(|| {
            let dns: Vec<String> = certificate.spec()["dnsNames"].texts().map(str::to_owned).collect();
            rejection(chain, Severity::Error, &host, &dns, certificate.spec()["commonName"].as_str())
                .at(chain.cluster.locate(certificate, &["spec", "dnsNames"]))
                .edit("add that name to dnsNames, built from the Service's name and .Release.Namespace")
        }),
        Some(CertificateSource::Stored(secret, identity)) => {
            identity.leaf().filter(|it| !it.covers(&host)).map(|leaf| {
                rejection(chain, chain.severity_unless_managed(), &host, &leaf.dns_names, leaf.common_name.as_deref())
                    .at(chain.cluster.locate(secret, &["data", identity.entry]))
                    .edit("issue the certificate with that name among its DNS names (genSignedCert's third argument)")
            })
        }
        _ => ordered_wrongly(chain, called),
    };
    finding.into_iter().collect()
}

fn rejection(chain: &Chain<'_>, severity: Severity, host: &str, dns: &[String], common_name: Option<&str>) -> Finding {
    let has = match (dns.is_empty(), common_name.filter(|name| name_covers(name, host))) {
        (true, Some(_)) => "that name only as its Common Name, which the API server ignores".to_owned(),
        (true, None) => "no DNS names".to_owned(),
        (false, _) => some_of(dns, 6),
    };
    let finding = chain.finding(severity, CHECK, "the API server will reject this webhook's certificate", &["service"]);
    finding.detail("serves", chain.describe_serving()).detail("needs", host).detail("has", has)
}

/// A certificate that is made at run time has the names that its maker is given.
fn ordered_wrongly(chain: &Chain<'_>, called: ServiceRef<'_>) -> Option<Finding> {
    let secret = chain.serving.as_ref().map(|serving| serving.secret);
    let mut involved = chain.cluster.workloads.knowing(secret);
    involved.retain(|workload| workload.namespace == called.namespace && workload.certificate_secret() == secret);
    involved.extend(chain.servers().into_iter().map(|server| server.workload).chain(chain.trust.manager()));
    involved.sort_by_key(|workload| std::ptr::from_ref(*workload));
    involved.into_iter().find_map(|workload| {
        let dns = hosts(workload).or_else(|| services(workload))?;
        (!dns.iter().any(|name| name_covers(name, &called.host()))).then(|| {
            rejection(chain, Severity::Error, &called.host(), &dns, None)
                .at(workload.locate(chain.cluster, &["spec", "containers"]))
                .edit(format!("correct the names in the arguments of {}", workload.id()))
        })
    })
}

/// As in `--host=a,a.b.svc` beside `--secret-name`, or `--dns-name=a.b.svc`.
fn hosts(workload: &Workload<'_>) -> Option<Vec<String>> {
    let is_generator = workload.is_job() && workload.certificate_secret().is_some();
    let names = workload.values_of(|name| {
        let is_addition = name.contains("extra") || name.contains("additional");
        let singular = name.trim_end_matches('s');
        (singular.ends_with("dns-name") && !is_addition) || (is_generator && singular == "host")
    })?;
    (is_generator || names.iter().any(|name| name.contains(".svc")))
        .then(|| names.into_iter().map(str::to_owned).collect())
}

/// As in `--service-name=a --service-namespace=b` beside `--secret-name`.
fn services(workload: &Workload<'_>) -> Option<Vec<String>> {
    workload.certificate_secret()?;
    workload.values_of(|name| ["service-name", "webhook-service-name", "webhooks-service-name"].contains(&name))?;
    let is_namespace = |name: &str| name == "service-namespace" || name == "webhook-service-namespace";
    let namespace = match workload.settings.iter().any(|setting| is_namespace(&setting.name)) {
        true => *workload.values_of(is_namespace)?.first()?,
        false => workload.namespace,
    };
    let names = workload.values_of(|name| name.ends_with("service-name"))?;
    Some(names.into_iter().map(|name| format!("{name}.{namespace}.svc")).collect())
}
