//! `webhook-deadlock`: a webhook that fails closed must admit its own pods, and all that they need to start.

use serde_json::Value;

use crate::checks::chain::admission::AdmissionRequest;
use crate::checks::chain::{CertificateSource, Chain, Workload, issuance};
use crate::checks::install_order::InstallPhase;
use crate::k8s::{Lookup, Object, is_builtin, pod};
use crate::report::{CheckId, Finding, Severity};

const CHECK: CheckId = CheckId::WebhookDeadlock;

/// A request that must succeed before the webhook can answer.
struct Need<'a> {
    request: AdmissionRequest<'a>,
    /// None for the webhook's own pods.
    what: Option<String>,
    /// Whether each new pod needs it, and not only the first.
    recurs: bool,
}

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    let servers = chain.servers();
    let Some(namespace) = servers.first().map(|it| it.workload.namespace) else { return Vec::new() };
    let registered = InstallPhase::of(chain.caller.object);
    let mut needs: Vec<Vec<Need<'_>>> = servers.iter().map(|server| needs_of(chain, server.workload)).collect();
    if registered > InstallPhase::Manifest {
        needs.iter_mut().for_each(|needs| needs.retain(|need| need.recurs));
    }
    let finding = |(index, webhook): &(usize, &Value)| {
        // One workload that can still start is a way out.
        let trapped =
            needs.iter().map(|needs| needs.iter().find(|need| chain.cluster.waits_for(webhook, &need.request)));
        let need = *trapped.collect::<Option<Vec<_>>>()?.first()?;
        let (severity, message) = verdict(need, webhook, registered);
        let at = chain.cluster.locate(chain.caller.object, &["webhooks", &index.to_string(), "rules"]);
        let finding = chain.finding_at(severity, CHECK, message, at).detail("webhook", webhook["name"].text());
        let help = format!("add a namespaceSelector with `kubernetes.io/metadata.name NotIn [{namespace}]`");
        Some(match need.what {
            None => finding.edit(format!("{help}, or an objectSelector that leaves out those pods")),
            Some(_) => finding
                .detail("refuses", format!("{} on {}", need.request.operation, need.request.resource))
                .edit(format!("{help}, or narrow the rule")),
        })
    };
    chain.caller.webhooks.iter().filter_map(finding).collect()
}

fn verdict(need: &Need<'_>, webhook: &Value, registered: InstallPhase<'_>) -> (Severity, String) {
    let subject =
        need.what.as_ref().map_or("its own pods".to_owned(), |what| format!("{what}, which its own pods need"));
    if !webhook["matchConditions"].items().is_empty() {
        (Severity::Note, format!("this webhook intercepts {subject}, unless its matchConditions leave them out"))
    } else if registered < InstallPhase::Manifest {
        let refused = need.what.as_deref().unwrap_or("them");
        (Severity::Error, format!("this webhook is registered before its own pods exist, and will refuse {refused}"))
    } else if need.recurs {
        (Severity::Warning, format!("this webhook intercepts {subject}: once all are down, none can start"))
    } else {
        (Severity::Warning, format!("this webhook intercepts {subject}: if it is registered first, none can start"))
    }
}

struct StartupNeeds<'c, 'a> {
    chain: &'c Chain<'a>,
    namespace: &'a str,
    found: Vec<Need<'a>>,
}

fn needs_of<'a>(chain: &Chain<'a>, server: &Workload<'a>) -> Vec<Need<'a>> {
    let mut needs = StartupNeeds { chain, namespace: server.namespace, found: Vec::new() };
    needs.pods(server);
    if let Some(route) = &chain.route {
        needs.object(route.service);
        for operation in ["CREATE", "UPDATE"] {
            let request = needs.request(operation, "discovery.k8s.io", "endpointslices", route.service.labels());
            needs.add(request, "its Service's EndpointSlices", true);
        }
    }
    needs.certificate(server);
    needs.found
}

impl<'a> StartupNeeds<'_, 'a> {
    fn request(
        &self,
        operation: &'static str,
        group: &'a str,
        resource: &str,
        labels: &'a Value,
    ) -> AdmissionRequest<'a> {
        AdmissionRequest {
            operation,
            group,
            version: "v1",
            resource: resource.to_owned(),
            namespace: Some(self.namespace),
            labels,
        }
    }

    fn add(&mut self, request: AdmissionRequest<'a>, what: impl Into<String>, recurs: bool) {
        self.found.push(Need { request, what: Some(what.into()), recurs });
    }

    fn pods(&mut self, server: &Workload<'a>) {
        let (labels, spec, unlabelled) = (server.labels(), &server.pod["spec"], &Value::Null);
        self.found.push(Need { request: self.request("CREATE", "", "pods", labels), what: None, recurs: true });
        if spec["nodeName"].text().is_empty() {
            self.add(self.request("CREATE", "", "pods/binding", unlabelled), "the binding to a node", true);
        }
        self.add(self.request("UPDATE", "", "pods/status", labels), "the kubelet's report of readiness", true);
        let account = self.chain.cluster.find(self.namespace, "", "ServiceAccount", server.service_account());
        const TOKEN: &str = "automountServiceAccountToken";
        if spec[TOKEN].as_bool().or(account.and_then(|account| account.value[TOKEN].as_bool())) != Some(false) {
            self.add(
                self.request("CREATE", "", "serviceaccounts/token", unlabelled),
                "the ServiceAccount's token",
                true,
            );
        }
        match server.object.kind() {
            "Deployment" => self.add(self.request("CREATE", "apps", "replicasets", labels), "the ReplicaSet", false),
            "StatefulSet" | "DaemonSet" => {
                self.add(
                    self.request("CREATE", "apps", "controllerrevisions", labels),
                    "the ControllerRevision",
                    false,
                );
            }
            _ => {}
        }
        if !server.object.spec()["volumeClaimTemplates"].items().is_empty() {
            self.add(self.request("CREATE", "", "persistentvolumeclaims", labels), "the PersistentVolumeClaims", false);
        }
        self.object(server.object);
        for (kind, name) in pod::needs(server.object) {
            self.chain.cluster.find(self.namespace, "", kind, name).into_iter().for_each(|object| self.object(object));
        }
    }

    /// One of the release's, if Helm may create it after the webhook. Custom kinds come last in the manifest.
    fn object(&mut self, object: &'a Object) {
        let (cluster, registered) = (self.chain.cluster, InstallPhase::of(self.chain.caller.object));
        let is_later = InstallPhase::of(object) > registered
            || (InstallPhase::of(object) == registered && !is_builtin(object.group()));
        if is_later && cluster.is_ours(object) && cluster.live(object).is_none() {
            self.add(cluster.request_to_create(object), object.id().to_string(), false);
        }
    }

    fn certificate(&mut self, server: &Workload<'a>) {
        let (cluster, Some(serving)) = (self.chain.cluster, &self.chain.serving) else { return };
        let (secret, what) =
            (cluster.find(self.namespace, "", "Secret", serving.secret), format!("Secret/{}", serving.secret));
        let write = |labels| match secret {
            Some(secret) => self.request("UPDATE", "", "secrets", secret.labels()),
            None => self.request("CREATE", "", "secrets", labels),
        };
        match serving.source {
            CertificateSource::Issued(certificate) if cluster.is_ours(certificate) => {
                self.add(write(certificate.at(&["spec", "secretTemplate", "labels"])), what, false);
                let request = self.request("CREATE", issuance::GROUP, "certificaterequests", certificate.labels());
                self.add(request, "the CertificateRequest", false);
                let steps = cluster.issuance(certificate).into_iter();
                steps.flat_map(|step| step.issuer.into_iter().chain([step.certificate])).for_each(|it| self.object(it));
            }
            // A hook that runs first has written it by then.
            CertificateSource::Written(writer)
                if InstallPhase::of(writer.object) >= InstallPhase::of(self.chain.caller.object) =>
            {
                self.add(write(&Value::Null), what, false);
                if !std::ptr::eq(writer, server) && writer.namespace == self.namespace {
                    let request = self.request("CREATE", "", "pods", writer.labels());
                    self.add(request, format!("the pods of {}", writer.id()), false);
                }
            }
            _ => {}
        }
    }
}
