//! Anything that runs pods: its ports, its settings and the Secrets that it is given.

use std::collections::HashMap;

use serde_json::Value;

use super::KnownObjects;
use crate::k8s::rbac::{Grants, Rbac};
use crate::k8s::{Lookup, Object, pod};
use crate::report::Site;

pub struct Workload<'a> {
    pub object: &'a Object,
    pub namespace: &'a str,
    /// The pod's `metadata` and `spec`.
    pub pod: &'a Value,
    /// What its ServiceAccount may do.
    pub rights: Grants<'a>,
    /// Its containers' flags and variables.
    pub settings: Vec<Setting>,
    /// Its containers' arguments and the values of their variables, with `$(NAME)` filled in.
    texts: Vec<String>,
    /// The entries of the ConfigMaps that it reads.
    configuration: Vec<&'a str>,
    pub mounts: Vec<Mount<'a>>,
    /// The NetworkPolicies and Istio policies of its namespace that select it.
    pub policies: Vec<&'a Object>,
}

/// `--secret-name=tls`, `--secret-name tls` and `SECRET_NAME=tls` are all `secret-name`, `tls`.
pub struct Setting {
    pub name: String,
    pub value: String,
}

/// A Secret that reaches a container, as files or as variables.
pub struct Mount<'a> {
    pub secret: &'a str,
    pub optional: bool,
    /// The keys that a volume picks; empty for all.
    pub keys: Vec<&'a str>,
}

impl<'a> Workload<'a> {
    /// `maps` are the ConfigMaps, by namespace and name.
    pub fn new(
        object: &'a Object,
        namespace: &'a str,
        rbac: &Rbac<'a>,
        maps: &HashMap<(&str, &str), &'a Object>,
    ) -> Option<Self> {
        let pod = object.pod_template()?;
        let (mut settings, mut texts) = (Vec::new(), Vec::new());
        for container in object.containers() {
            let variables = variables(container, namespace);
            let words = container["command"].texts().chain(container["args"].texts());
            let arguments: Vec<String> = words.map(|word| expand(word, &variables)).collect();
            settings.extend(flags(&arguments));
            settings.extend(variables.iter().map(|(name, value)| Setting::new(name, value)));
            texts.extend(arguments.into_iter().chain(variables.into_iter().map(|(_, value)| value)));
        }
        let (rights, mounts) = (rbac.of_workload(object), Mount::all(object));
        let names = pod::sources(object, "configMap").filter_map(|source| source["name"].as_str());
        let entries =
            names.filter_map(|name| maps.get(&(namespace, name)).copied()).flat_map(|map| map.value["data"].entries());
        let configuration = entries.map(|(_, text)| text.text()).collect();
        Some(Self { object, namespace, pod, rights, settings, texts, configuration, mounts, policies: Vec::new() })
    }

    pub fn id(&self) -> crate::k8s::ObjectRef {
        self.object.id()
    }

    pub fn labels(&self) -> &'a Value {
        self.pod.at(&["metadata", "labels"])
    }

    pub fn annotation(&self, key: &str) -> Option<&'a str> {
        self.pod.at(&["metadata", "annotations", key]).as_str()
    }

    pub fn service_account(&self) -> &'a str {
        pod::service_account(self.object)
    }

    pub fn is_on_host_network(&self) -> bool {
        self.pod["spec"]["hostNetwork"] == true
    }

    /// Whether its pods do a task and end.
    pub fn is_job(&self) -> bool {
        self.object.group() == "batch" || (self.object.kind() == "Pod" && self.object.is_hook())
    }

    /// The TCP ports that its containers declare, as name and number.
    pub fn ports(&self) -> impl Iterator<Item = (&'a str, u64)> {
        let ports = self.object.containers().flat_map(|container| container["ports"].items());
        let tcp = ports.filter(|port| matches!(port["protocol"].text(), "" | "TCP"));
        tcp.filter_map(|port| Some((port["name"].text(), port["containerPort"].as_u64()?)))
    }

    pub fn port_named(&self, wanted: &str) -> Option<u64> {
        self.ports().find(|(name, _)| *name == wanted).map(|(_, number)| number)
    }

    pub fn mounts_secret(&self, name: &str) -> bool {
        self.mounts.iter().any(|mount| mount.secret == name)
    }

    /// Its arguments, its variables and the ConfigMaps that it reads.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().map(String::as_str).chain(self.configuration.iter().copied())
    }

    /// Whether `word` stands whole in its texts.
    pub fn mentions(&self, word: &str) -> bool {
        self.texts().any(|text| has_word(text, word))
    }

    /// The `key: value` lines of the ConfigMaps that it reads.
    pub fn configured_settings(&self) -> Vec<Setting> {
        let pairs = self.configuration.iter().flat_map(|text| text.lines()).filter_map(|it| it.split_once(':'));
        pairs.map(|(name, value)| Setting::new(name.trim(), value.trim())).collect()
    }

    /// The values of the settings whose names pass `wanted`, with lists split. None if any is set at run time.
    pub fn values_of(&self, wanted: impl Fn(&str) -> bool) -> Option<Vec<&str>> {
        let settings = self.settings.iter().filter(|setting| wanted(&setting.name));
        let values: Vec<&str> = settings.flat_map(|it| it.value.split(',')).filter(|it| !it.is_empty()).collect();
        (!values.is_empty() && !values.iter().any(|value| value.contains('$'))).then_some(values)
    }

    /// The Secret in which its settings say to keep a serving certificate.
    pub fn certificate_secret(&self) -> Option<&str> {
        let names_it = |name: &str| {
            let subject = name.strip_suffix("secret-name").or_else(|| name.strip_suffix("secret"));
            subject.is_some_and(|subject| {
                let words: Vec<&str> = subject.split_terminator('-').collect();
                let is_about = |word: &&str| ["cert", "certs", "tls", "webhook", "serving", "server"].contains(word);
                // A variable that is just called SECRET holds one, and names none.
                if words.is_empty() { name == "secret-name" } else { words.iter().all(is_about) }
            })
        };
        self.values_of(names_it)?.first().copied().filter(|name| is_object_name(name))
    }

    /// Where `path`, within the pod's template, is written.
    pub fn locate(&self, cluster: &KnownObjects<'_>, path: &[&str]) -> Site {
        cluster.locate(self.object, &[pod::template_path(self.object), path].concat())
    }
}

impl<'a> Mount<'a> {
    fn all(workload: &'a Object) -> Vec<Self> {
        let mount = |source: &'a Value| {
            let keys = source["items"].items().iter().map(|item| item["key"].text()).collect();
            Some(Self { secret: pod::name_in(source)?, optional: source["optional"] == true, keys })
        };
        pod::sources(workload, "secret").filter_map(mount).collect()
    }
}

impl Setting {
    fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_lowercase().replace(['_', '.'], "-"), value: value.trim_matches(['"', '\'']).to_owned() }
    }
}

fn variables<'a>(container: &'a Value, namespace: &str) -> Vec<(&'a str, String)> {
    let mut known = Vec::new();
    for variable in container["env"].items() {
        let is_namespace = variable.at(&["valueFrom", "fieldRef", "fieldPath"]) == "metadata.namespace";
        if let Some(value) = variable["value"].as_str().or(is_namespace.then_some(namespace)) {
            known.push((variable["name"].text(), expand(value, &known)));
        }
    }
    known
}

fn expand(text: &str, variables: &[(&str, String)]) -> String {
    // Variables that repeat each other could double the text at every step.
    let usable = variables.iter().filter(|(_, value)| text.contains("$(") && value.len() <= LONGEST_NAME);
    usable.fold(text.to_owned(), |text, (name, value)| match text.len() {
        ..=LONGEST_ARGUMENT => text.replace(&format!("$({name})"), value),
        _ => text,
    })
}

const LONGEST_NAME: usize = 253;
const LONGEST_ARGUMENT: usize = 4096;

/// An argument may be a shell script, so each is split at spaces.
fn flags(arguments: &[String]) -> Vec<Setting> {
    let mut words = arguments.iter().flat_map(|argument| argument.split_whitespace()).peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        if let Some(flag) = word.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) {
            let (name, value) = flag
                .split_once('=')
                .unwrap_or_else(|| (flag, words.next_if(|it| !it.starts_with('-')).unwrap_or("true")));
            flags.push(Setting::new(name, value));
        }
    }
    flags
}

fn has_word(text: &str, word: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || c == '-';
    !word.is_empty()
        && text
            .match_indices(word)
            .any(|(at, _)| !text[..at].ends_with(joins) && !text[at + word.len()..].starts_with(joins))
}

fn is_object_name(text: &str) -> bool {
    !["true", "false"].contains(&text)
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.')
}
