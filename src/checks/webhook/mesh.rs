//! `webhook-mesh-tls`: Istio demands mutual TLS on the webhook's port, and the API server is not in the mesh.

use serde_json::Value;

use crate::checks::Visibility;
use crate::checks::chain::{Backend, Chain, KnownObjects, Workload};
use crate::k8s::{Lookup, Object, selector};
use crate::report::{CheckId, Finding, Severity};
use crate::yaml;

const CHECK: CheckId = CheckId::WebhookMeshTls;
const INJECT: &str = "sidecar.istio.io/inject";
const REVISION: &str = "istio.io/rev";
const DATAPLANE: &str = "istio.io/dataplane-mode";
const EXCLUDE_PORTS: &str = "traffic.sidecar.istio.io/excludeInboundPorts";
const NEVER_INJECTED: [&str; 4] = ["kube-system", "kube-public", "kube-node-lease", "local-path-storage"];

pub(super) enum Proxy {
    /// With what shows that the pod gets one.
    Sidecar(String),
    Ambient,
    /// The namespace's labels decide, and we were not shown them.
    Unknown,
}

/// What injects sidecars, the mesh's policies, and its settings.
pub fn needs(object: &Object) -> Option<Visibility> {
    let is_settings = object.kind() == "ConfigMap" && object.value["data"].get("mesh").is_some();
    let kinds = ["Namespace", "PeerAuthentication", "AuthorizationPolicy", "MutatingWebhookConfiguration"];
    (is_settings || kinds.contains(&object.kind())).then_some(Visibility::Cluster)
}

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    chain.servers().into_iter().filter_map(|server| judge(chain, server)).collect()
}

fn judge<'a>(chain: &Chain<'a>, server: &Backend<'a>) -> Option<Finding> {
    let (cluster, workload, port) = (chain.cluster, server.workload, server.port?);
    let (policy, scope) = strict_policy(cluster, workload, port)?;
    let proxy = proxy_before(cluster, workload, port)?;
    let mut permissive = format!(
        "add a PeerAuthentication that selects the pod, with `portLevelMtls: {{\"{port}\": {{mode: PERMISSIVE}}}}`"
    );
    if super::authorization::obstacle(cluster, workload, port).is_some() {
        permissive += ", and open that port in the AuthorizationPolicies too";
    }
    let rejection = format!(
        "x509: certificate is not valid for any names, but wanted to match {}",
        chain.route.as_ref()?.called.host()
    );
    let remedies =
        format!("{permissive}; or annotate the pod `{EXCLUDE_PORTS}: \"{port}\"`; or label it `{INJECT}: \"false\"`");
    let (severity, message, because, symptom, help) = match proxy {
        Proxy::Sidecar(because) => (
            Severity::Error,
            "an Istio sidecar under STRICT mTLS will answer in place of this webhook",
            because,
            rejection,
            remedies,
        ),
        Proxy::Ambient => (
            Severity::Error,
            "Istio's ambient mode, under STRICT mTLS, will drop the API server's calls to this webhook",
            format!("ztunnel, for the label {DATAPLANE}=ambient"),
            "a connection that is closed during the TLS handshake".to_owned(),
            format!("{permissive}; or label the pod `{DATAPLANE}: none`"),
        ),
        Proxy::Unknown => (
            // A release that asks for mTLS expects to have sidecars.
            if cluster.is_ours(policy) { Severity::Warning } else { Severity::Note },
            "if its namespace is injected, an Istio sidecar under STRICT mTLS will answer in place of this webhook",
            format!("not known: give the Namespace {} with --existing", workload.namespace),
            rejection,
            remedies,
        ),
    };
    let finding = chain
        .finding(severity, CHECK, message, &["service"])
        .detail("proxy", because)
        .detail("strict", format!("PeerAuthentication {}, for the {scope}", cluster.qualified(policy)))
        .detail("symptom", symptom);
    Some(
        finding
            .at(cluster.locate(policy, &["spec", if scope == "port" { "portLevelMtls" } else { "mtls" }]))
            .help(help),
    )
}

/// The proxy that a call to the pod's port passes through, if one may.
pub(super) fn proxy_before(cluster: &KnownObjects<'_>, workload: &Workload<'_>, port: u64) -> Option<Proxy> {
    proxy(cluster, workload).filter(|proxy| matches!(proxy, Proxy::Ambient) || is_intercepted(workload, port))
}

fn proxy(cluster: &KnownObjects<'_>, workload: &Workload<'_>) -> Option<Proxy> {
    if workload.is_on_host_network() {
        return None;
    }
    let (namespace, pod) = (cluster.namespace_labels(workload.namespace), workload.labels());
    // The label wins over the older annotation, which can only opt out. Istio takes no other spelling for "no".
    let choice = pod.get(INJECT).unwrap_or(workload.pod.at(&["metadata", "annotations", INJECT]));
    let opts_out = choice == "false" || choice == false;
    let may_be_injected = !opts_out && !NEVER_INJECTED.contains(&workload.namespace);
    if workload.annotation("sidecar.istio.io/status").is_some() {
        return Some(Proxy::Sidecar("the pod has a sidecar already".to_owned()));
    }
    if let Some(because) = injection(cluster, &namespace, pod).filter(|_| may_be_injected) {
        return Some(Proxy::Sidecar(format!("a sidecar, for {because}")));
    }
    if pod.get(DATAPLANE).unwrap_or(&namespace[DATAPLANE]) == "ambient" {
        return Some(Proxy::Ambient);
    }
    (may_be_injected && !cluster.knows_namespace(workload.namespace)).then_some(Proxy::Unknown)
}

fn injection(cluster: &KnownObjects<'_>, namespace: &Value, pod: &Value) -> Option<String> {
    let by_default = || {
        let configurations = cluster.all("admissionregistration.k8s.io", "MutatingWebhookConfiguration");
        configurations.flat_map(|it| it.value["webhooks"].items()).find(|webhook| {
            webhook["name"].text().ends_with("sidecar-injector.istio.io")
                && selector::selects(&webhook["namespaceSelector"], namespace)
                && selector::selects(&webhook["objectSelector"], pod)
        })
    };
    match namespace["istio-injection"].as_str() {
        Some("enabled") => Some("the namespace's label istio-injection=enabled".to_owned()),
        Some(_) => None,
        None if namespace[REVISION].is_string() => Some(format!("the namespace's label {REVISION}")),
        None if pod[INJECT] == "true" => Some(format!("the pod's label {INJECT}=true")),
        None if pod[REVISION].is_string() => Some(format!("the pod's label {REVISION}")),
        None => by_default().map(|webhook| format!("the injector {}", webhook["name"].text())),
    }
}

fn is_intercepted(workload: &Workload<'_>, port: u64) -> bool {
    let lists = |ports: &str| ports.split(',').map(str::trim).any(|listed| listed == "*" || listed.parse() == Ok(port));
    workload.annotation("sidecar.istio.io/interceptionMode") != Some("NONE")
        && workload.annotation("traffic.sidecar.istio.io/includeInboundPorts").is_none_or(lists)
        && !workload.annotation(EXCLUDE_PORTS).is_some_and(lists)
}

/// The narrowest PeerAuthentication that sets a mode for the port, and its scope, if that mode is STRICT.
fn strict_policy<'a>(
    cluster: &KnownObjects<'a>,
    workload: &Workload<'a>,
    port: u64,
) -> Option<(&'a Object, &'static str)> {
    let in_root = cluster.within(root_namespace(cluster), "security.istio.io", "PeerAuthentication");
    let (in_root, local): (Vec<_>, _) = (in_root.collect(), &workload.policies);
    let oldest = |policies: &[&'a Object], by_selector: bool| {
        let policies =
            policies.iter().copied().filter(|policy| policy.kind() == "PeerAuthentication").filter(|policy| {
                let wanted = &policy.spec()["selector"]["matchLabels"];
                wanted.entries().next().is_some() == by_selector && selector::has_labels(wanted, workload.labels())
            });
        // Of several in one scope, Istio obeys the oldest.
        policies.min_by_key(|policy| (cluster.is_ours(policy), policy.at(&["metadata", "creationTimestamp"]).text()))
    };
    let (own, port) = (oldest(local, true), port.to_string());
    let scopes: [(_, &[&str], _); 4] = [
        (own, &["portLevelMtls", &port, "mode"], "port"),
        (own, &["mtls", "mode"], "workload"),
        (oldest(local, false), &["mtls", "mode"], "namespace"),
        (oldest(&in_root, false), &["mtls", "mode"], "mesh"),
    ];
    let mut modes = scopes
        .into_iter()
        .filter_map(|(policy, path, scope)| Some((policy?, policy?.spec().at(path).as_str()?, scope)));
    modes
        .find(|(_, mode, _)| *mode != "UNSET")
        .filter(|(_, mode, _)| *mode == "STRICT")
        .map(|(policy, _, scope)| (policy, scope))
}

/// Where the policies for the whole mesh are.
pub(super) fn root_namespace<'c>(cluster: &'c KnownObjects<'_>) -> &'c str {
    cluster.mesh_root.get_or_init(|| {
        let configs =
            cluster.all("", "ConfigMap").filter(|map| map.name() == "istio" || map.name().starts_with("istio-"));
        let mut meshes = configs.filter_map(|map| yaml::parse(map.value["data"]["mesh"].as_str()?).ok());
        meshes.find_map(|mesh| mesh["rootNamespace"].as_str().map(str::to_owned)).unwrap_or("istio-system".into())
    })
}
