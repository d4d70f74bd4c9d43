//! `webhook-port`: the call misses the Service's port, or the Service misses the pod's.

use serde_json::Value;

use crate::checks::chain::{Backend, CallerKind, Chain, ServiceRoute, Workload};
use crate::k8s::{Lookup, selector};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;

const CHECK: CheckId = CheckId::WebhookPort;
/// Where controller-runtime listens unless it is told otherwise, so that charts may well not declare it.
const USUAL_PORT: u64 = 9443;

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    let Some(route) = chain.route.as_ref().filter(|route| route.external_name().is_none()) else { return Vec::new() };
    let Some((index, _)) = route.port else { return vec![no_service_port(chain, route)] };
    let finding = |backend: &Backend<'_>| {
        let (severity, message, help) = fault(chain, route, backend)?;
        let at = chain.cluster.locate(route.service, &["spec", "ports", &index.to_string(), "targetPort"]);
        let finding = chain.finding_at(severity, CHECK, message, at).detail("pod has", declared(backend.workload));
        Some(finding.at(backend.workload.locate(chain.cluster, &["spec", "containers"]).location).edit(help))
    };
    route.backends.iter().filter_map(finding).chain(headless(chain, route)).collect()
}

fn no_service_port(chain: &Chain<'_>, route: &ServiceRoute<'_>) -> Finding {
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
        .edit(help)
}

fn headless(chain: &Chain<'_>, route: &ServiceRoute<'_>) -> Option<Finding> {
    (route.service.spec()["clusterIP"] == "None").then(|| {
        let message = "this webhook calls a headless Service, which most API servers cannot route to";
        chain
            .finding_at(Severity::Warning, CHECK, message, chain.cluster.locate(route.service, &["spec", "clusterIP"]))
            .edit("give the Service a cluster IP; without one, only an API server with --enable-aggregator-routing reaches it")
    })
}

fn fault(
    chain: &Chain<'_>,
    route: &ServiceRoute<'_>,
    backend: &Backend<'_>,
) -> Option<(Severity, String, &'static str)> {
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
    // A pod may serve an API on one port and a webhook on another.
    let is_webhook = chain.caller.role != CallerKind::Aggregation;
    let named = workload.ports().find(|(name, number)| is_webhook && is_for_webhook(name) && *number != port);
    let named = named.map(|(_, number)| number);
    let told = told_port(workload, is_webhook).filter(|told| *told != port);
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
    let has_tls_port = workload.ports().any(is_for_tls);
    let has_only_probes = workload.ports().all(|(name, _)| is_for_probes(name));
    let severity = match named.or(told) {
        Some(_) => Severity::Error,
        None if workload.ports().next().is_none() => return None,
        None if port == USUAL_PORT => {
            let spare = workload.ports().filter(|port| !has_other_use(chain, workload, *port));
            spare.map(|port| if is_for_tls(port) { Severity::Error } else { Severity::Warning }).min()?
        }
        None if has_tls_port || !(has_only_probes || is_for_tls(("", port))) => Severity::Error,
        None => Severity::Warning,
    };
    Some((
        severity,
        format!("the Service sends calls to port {port}, which {pod} neither declares nor is told to use"),
        RETARGET,
    ))
}

/// Whether its name, a setting, a plain probe or a Service shows what a declared port is for.
fn has_other_use(chain: &Chain<'_>, workload: &Workload<'_>, (name, number): (&str, u64)) -> bool {
    let is_it = |target: &Value| *target == number || *target == name;
    let mut settings = workload.settings.iter().filter(|setting| is_for_probes(&setting.name));
    let mut probes = workload.object.containers().flat_map(|it| [&it["livenessProbe"], &it["readinessProbe"]]);
    let services = chain.cluster.within(workload.namespace, "", "Service");
    let selecting = services.filter(|service| selector::has_labels(&service.spec()["selector"], workload.labels()));
    let mut served = selecting.flat_map(|service| service.spec()["ports"].items());
    is_for_probes(name)
        || settings.any(|setting| setting.value.rsplit(':').next() == Some(&number.to_string()))
        || probes.any(|probe| is_it(&probe["httpGet"]["port"]) && probe["httpGet"]["scheme"] != "HTTPS")
        || served.any(|port| is_it(port.get("targetPort").unwrap_or(&port["port"])))
}

fn is_for_tls((name, number): (&str, u64)) -> bool {
    name.contains("https") || number % 1000 == 443 || number == 10250
}

fn is_for_webhook(port_name: &str) -> bool {
    port_name.contains("webhook") || port_name.contains("admission")
}

fn is_for_probes(port_name: &str) -> bool {
    ["metric", "health", "ready", "probe", "prom", "monitor", "pprof", "debug"]
        .iter()
        .any(|word| port_name.contains(word))
}

fn told_port(workload: &Workload<'_>, is_webhook: bool) -> Option<u64> {
    workload
        .values_of(|name| {
            name == "secure-port" || (is_webhook && ["webhook-port", "webhook-server-port"].contains(&name))
        })?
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
