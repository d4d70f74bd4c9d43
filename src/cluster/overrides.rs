//! The `HELM_KUBE*` variables, in which Helm passes its `--kube-*` flags to a plugin.

use ::kube::config::{AuthInfo, Cluster};

use crate::report::MASK;
use crate::util::text::word;

pub(super) const SERVER: &str = "HELM_KUBEAPISERVER";
pub(super) const TOKEN: &str = "HELM_KUBETOKEN";
const USER: &str = "HELM_KUBEASUSER";
const GROUPS: &str = "HELM_KUBEASGROUPS";
const CA_FILE: &str = "HELM_KUBECAFILE";
const SERVER_NAME: &str = "HELM_KUBETLS_SERVER_NAME";
const INSECURE: &str = "HELM_KUBEINSECURE_SKIP_TLS_VERIFY";

const KUBECTL_FLAGS: [(&str, &str); 7] = [
    (SERVER, "--server"),
    (TOKEN, "--token"),
    (USER, "--as"),
    (GROUPS, "--as-group"),
    (CA_FILE, "--certificate-authority"),
    (SERVER_NAME, "--tls-server-name"),
    (INSECURE, "--insecure-skip-tls-verify"),
];

/// Helm sets every variable, to an empty string or `false` if its flag was not given.
pub(super) fn given(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let is_given = match name {
        INSECURE => matches!(value.as_str(), "1" | "t" | "T" | "true" | "TRUE" | "True"),
        _ => !value.is_empty(),
    };
    is_given.then_some(value)
}

fn groups() -> Vec<String> {
    let list = given(GROUPS).unwrap_or_default();
    list.split(',').map(str::trim).filter(|group| !group.is_empty()).map(str::to_owned).collect()
}

/// By client-go's rules: a CA or `insecure` replaces both settings, and a new server drops the old one's name.
pub(super) fn apply(cluster: &mut Cluster, user: &mut AuthInfo) {
    if let Some(server) = given(SERVER) {
        cluster.server = Some(server);
        cluster.tls_server_name = None;
    }
    if let Some(name) = given(SERVER_NAME) {
        cluster.tls_server_name = Some(name);
    }
    if given(CA_FILE).is_some() || given(INSECURE).is_some() {
        cluster.certificate_authority = given(CA_FILE);
        cluster.certificate_authority_data = None;
        cluster.insecure_skip_tls_verify = Some(given(INSECURE).is_some());
    }
    if let Some(token) = given(TOKEN) {
        user.token = Some(token.into());
        user.password = None;
        user.auth_provider = None;
    }
    if let Some(name) = given(USER) {
        user.impersonate = Some(name);
    }
    if !groups().is_empty() {
        user.impersonate_groups = Some(groups());
    }
}

fn shown(name: &str) -> Option<String> {
    given(name).map(|value| if name == TOKEN { MASK.to_owned() } else { value })
}

/// Goes before an advised `helm` or `crdpack` command, so that it reaches the same cluster as the same user.
pub fn helm_variables() -> String {
    KUBECTL_FLAGS.iter().filter_map(|(name, _)| Some(format!("{name}={} ", word(&shown(name)?)))).collect()
}

/// The same, to go after `kubectl`.
pub fn kubectl_flags() -> String {
    let mut flags = String::new();
    for (name, flag) in KUBECTL_FLAGS {
        let values = if name == GROUPS { groups() } else { Vec::from_iter(shown(name)) };
        flags.extend(values.iter().map(|value| format!(" {flag}={}", word(value))));
    }
    flags
}
