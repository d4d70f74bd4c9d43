//! `webhook-port`: the call misses the Service's port, or the Service misses the pod's.

use serde_json::Value;

use crate::checks::chain::{Backend, Chain, Route, Workload};
use crate::kube::Lookup;
use crate::report::{Finding, Severity};
use crate::text::some_of;

const CHECK: &str = "webhook-port";
/// Where controller-runtime listens unless it is told otherwise, so that charts may well not declare it.
const USUAL_PORT: u64 = 9443;

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    let Some(route) = chain.route.as_ref().filter(|route| route.external_name().is_none()) else { return Vec::new() };
    let Some((index, _)) = route.port else { return vec![no_service_port(chain, route)] };
    let finding = |backend: &Backend<'_>| {
        let (severity, message, help) = fault(route, backend)?;
        let at = chain.cluster.locate(route.service, &["spec", "ports", &index.to_string(), "targetPort"]);
        let finding = chain.finding_at(severity, CHECK, message, at).detail("pod has", declared(backend.workload));
        Some(finding.at(backend.workload.locate(chain.cluster, &["spec", "containers"]).location).help(help))
    };
    route.backends.iter().filter_map(finding).chain(headless(chain, route)).collect()
}

fn no_service_port(chain: &Chain<'_>, route: &Route<'_>) -> Finding {
    let show = |port: &Value| format!("{}/{}", port["port"], port["protocol"].as_str().unwrap_or("TCP"));
    let ports = some_of(route.service.spec()["ports"].items().iter().map(show), 8);
    let help = match chain.caller.client["service"]["port"] {
        Value::Null => "with no `port`, the API server calls 443: add that to the Service, or name the Service's port",
        _ => "set `port` to the number of a TCP port of the Service, not to the pod's port",
    };
    chain
        .finding(
            Severity::Error,
            CHECK,
            "this webhook calls a port that its Service does not have",
            &["service", "port"],
        )
        .detail("has", if ports.is_empty() { "no ports".to_owned() } else { ports })
        .at(chain.cluster.locate(route.service, &["spec", "ports"]))
        .help(help)
}

fn headless(chain: &Chain<'_>, route: &Route<'_>) -> Option<Finding> {
    (route.service.spec()["clusterIP"] == "None").then(|| {
        let message = "this webhook calls a headless Service, which most API servers cannot route to";
        chain
            .finding_at(Severity::Warning, CHECK, message, chain.cluster.locate(route.service, &["spec", "clusterIP"]))
            .help("give the Service a cluster IP; without one, only an API server with --enable-aggregator-routing reaches it")
    })
}

fn fault(route: &Route<'_>, backend: &Backend<'_>) -> Option<(Severity, String, &'static str)> {
    const RETARGET: &str = "set the Service's targetPort to the port on which the webhook listens";
    let (workload, pod) = (backend.workload, backend.workload.id());
    let Some(port) = backend.port else {
        // A pod without the named port is left out of the endpoints, which does no harm while another has it.
        let is_alone = route.backends.iter().all(|other| other.port.is_none());
        let message = format!(
            "the Service sends calls to a port named `{}`, which {pod} does not have",
            route.target_port()?.text()
        );
        return is_alone.then_some((Severity::Error, message, RETARGET));
    };
    let named =
        workload.ports().find(|(name, number)| is_for_webhook(name) && *number != port).map(|(_, number)| number);
    let told = told_port(workload).filter(|told| *told != port);
    if backend.listens {
        let is_for_other_use =
            |(name, number): (&str, u64)| number == port && !is_for_webhook(name) && is_for_probes(name);
        let is_set =
            workload.settings.iter().any(|setting| setting.value.rsplit(':').next() == Some(&port.to_string()));
        let instead = named.filter(|_| workload.ports().any(is_for_other_use)).or(told.filter(|_| !is_set))?;
        let message =
            format!("the Service sends calls to port {port}, but {pod} seems to serve its webhook on {instead}");
        return Some((Severity::Warning, message, RETARGET));
    }
    if route.backends.iter().any(|other| other.listens) {
        let message = format!("the Service also selects {pod}, which has no port {port}, so some calls will fail");
        return Some((
            Severity::Error,
            message,
            "narrow the Service's selector to the webhook's pods, or give it a named targetPort",
        ));
    }
    // A pod may listen on a port that it does not declare, so it takes another port to prove a fault.
    let is_for_tls = |number: u64| number % 1000 == 443 || number == 10250;
    let has_tls_port = workload.ports().any(|(name, number)| name.contains("https") || is_for_tls(number));
    let has_only_probes = workload.ports().all(|(name, _)| is_for_probes(name));
    let severity = match named.or(told) {
        Some(_) => Severity::Error,
        None if port == USUAL_PORT || workload.ports().next().is_none() => return None,
        None if has_tls_port || !(has_only_probes || is_for_tls(port)) => Severity::Error,
        None => Severity::Warning,
    };
    Some((
        severity,
        format!("the Service sends calls to port {port}, which {pod} neither declares nor is told to use"),
        RETARGET,
    ))
}

fn is_for_webhook(port_name: &str) -> bool {
    port_name.contains("webhook") || port_name.contains("admission")
}

fn is_for_probes(port_name: &str) -> bool {
    ["metric", "health", "ready", "probe", "prom", "monitor", "pprof", "debug"]
        .iter()
        .any(|word| port_name.contains(word))
}

fn told_port(workload: &Workload<'_>) -> Option<u64> {
    workload
        .values_of(|name| ["webhook-port", "webhook-server-port", "secure-port"].contains(&name))?
        .first()?
        .parse()
        .ok()
}

fn declared(workload: &Workload<'_>) -> String {
    let show =
        |(name, number): (&str, u64)| if name.is_empty() { number.to_string() } else { format!("{number} ({name})") };
    let ports = some_of(workload.ports().map(show), 8);
    if ports.is_empty() { "no declared ports".to_owned() } else { ports }
}
