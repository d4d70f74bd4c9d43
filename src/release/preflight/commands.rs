//! The commands that findings advise, aimed at the same cluster, chart and values as this run.

use std::path::Path;

use crate::cluster::{ClusterFlags, helm_variables, kubectl_flags};
use crate::helm::render::Secrets;
use crate::package::target::{RenderFlags, Target};
use crate::util::context::Context;
use crate::util::text::word;

pub struct Commands {
    pub apply: String,
    /// To be followed by a verb.
    pub kubectl: String,
    /// The same.
    pub helm: String,
}

impl Commands {
    pub fn new(
        context: &Context,
        target: &Target,
        secrets: &Secrets,
        flags: &RenderFlags,
        cluster: &ClusterFlags,
    ) -> Self {
        let path = |path: &Path| context.path(path).display().to_string();
        let option = |flag: &str, value: &str| format!(" {flag} {}", word(value));
        let kubeconfig: String = cluster.kubeconfig.iter().map(|file| option("--kubeconfig", &path(file))).collect();
        let kube_context = |flag: &str| cluster.context().map(|name| option(flag, name)).unwrap_or_default();

        let variables = helm_variables();
        let mut apply = format!(
            "{variables}crdpack apply --name {} -n {}",
            word(&target.options.name),
            word(&target.options.namespace)
        );
        apply +=
            &format!(" {}{kubeconfig}{}", word(&target.path.display().to_string()), kube_context("--kube-context"));
        apply.extend(flags.values_files.iter().map(|file| option("-f", &path(file))));
        let sets = &target.options.set;
        apply.extend(sets.iter().map(|(typing, set)| option(typing.flag(), &secrets.mask(set, &target.chart))));
        apply.extend(flags.kube_version.iter().map(|version| option("--kube-version", version)));
        apply.extend(flags.api_versions.iter().map(|api| option("--api-versions", api)));
        let kubectl = format!("kubectl{kubeconfig}{}{}", kube_context("--context"), kubectl_flags());
        Self { apply, kubectl, helm: format!("{variables}helm{kubeconfig}{}", kube_context("--kube-context")) }
    }

    /// Deletes Helm's records of a release, and none of its objects.
    pub fn forget_release(&self, name: &str, storage_namespace: &str) -> String {
        let labels = format!("owner=helm,name={name}");
        format!("{} delete secret,configmap -n {} -l {}", self.kubectl, word(storage_namespace), word(&labels))
    }
}
