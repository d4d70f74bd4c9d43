//! Random upstream charts, each in three releases, and their packages.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::random::Random;

pub const RELEASES: usize = 3;
pub const FIELDS: [&str; 5] = ["colour", "host", "mode", "shape", "size"];
/// The release that packages are built for.
pub const BUILT_FOR: &str = "op";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Home {
    Template,
    /// In one template with another object.
    Mixed,
    InList,
    Folder,
    /// In a subchart with only CRDs, or with a workload too.
    Subchart {
        templated: bool,
        has_workload: bool,
    },
}

#[derive(Debug, Clone)]
pub struct Release {
    home: Home,
    fields: BTreeSet<&'static str>,
    is_tightened: bool,
    /// The last is the storage version.
    versions: Vec<&'static str>,
    has_gadgets: bool,
}

#[derive(Debug, Clone)]
pub struct Family {
    pub number: u64,
    pub is_wrapped: bool,
    pub converts: bool,
    keeps: bool,
    has_second_switch: bool,
    switch_gates_more: bool,
    uses_chart_name: bool,
    gadgets_by_default: bool,
    releases: Vec<Release>,
}

impl Family {
    pub fn new(number: u64) -> Self {
        let mut random = Random(number);
        let subchart = Home::Subchart { templated: random.one_in(2), has_workload: random.one_in(2) };
        let homes =
            [Home::Template, Home::Template, Home::Mixed, Home::InList, Home::Folder, Home::Folder, subchart, subchart];
        let converts = random.one_in(3);
        let mut release = Release {
            home: random.pick(&homes),
            fields: FIELDS[1..4].iter().copied().collect(),
            is_tightened: false,
            versions: vec!["v1"],
            has_gadgets: random.one_in(2),
        };
        let mut releases = vec![release.clone()];
        while releases.len() < RELEASES {
            match random.below(8) {
                0..=2 => drop(release.fields.insert(random.pick(&FIELDS))),
                3 => drop(release.fields.pop_last()),
                4 => {
                    release.fields.pop_first();
                    release.fields.insert(random.pick(&FIELDS));
                }
                5 => release.is_tightened ^= true,
                6 if !converts && release.versions.len() == 1 => release.versions = vec!["v1", "v2"],
                6 if !converts => release.versions = vec!["v2"],
                _ => {}
            }
            release.has_gadgets ^= random.one_in(4);
            if random.one_in(10) {
                release.home = random.pick(&[Home::Template, Home::Folder]);
            }
            releases.push(release.clone());
        }
        Self {
            number,
            is_wrapped: random.one_in(4),
            converts,
            keeps: random.one_in(4),
            has_second_switch: random.one_in(4),
            switch_gates_more: random.one_in(3),
            uses_chart_name: random.one_in(2),
            gadgets_by_default: random.one_in(2),
            releases,
        }
    }

    /// The Widget CRD of a release, as someone would install it by hand.
    pub fn plain_widgets(&self, release: usize, group: &str) -> Value {
        self.definition(&self.releases[release], "Widget", group, false)
    }

    fn definition(&self, release: &Release, kind: &str, group: &str, is_templated: bool) -> Value {
        let field =
            if release.is_tightened { json!({"type": "string", "maxLength": 64}) } else { json!({"type": "string"}) };
        let fields: Value = release.fields.iter().map(|name| (*name, field.clone())).collect();
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        let version = |name: &&str| {
            let storage = Some(name) == release.versions.last();
            json!({"name": name, "served": true, "storage": storage, "schema": {"openAPIV3Schema": schema}})
        };
        let plural = format!("{}s", kind.to_lowercase());
        let mut crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": release.versions.iter().map(version).collect::<Value>(),
            },
        });
        if self.keeps && is_templated {
            crd["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
        }
        if self.converts && kind == "Widget" {
            let (namespace, name) =
                if is_templated { ("{{ .Release.Namespace }}", "{{ .Release.Name }}-hook") } else { ("fixed", "hook") };
            let client = json!({"service": {"namespace": namespace, "name": name, "port": 443}});
            let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
            crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
        }
        crd
    }

    fn files(&self, index: usize, group: &str) -> Vec<(String, String)> {
        let release = &self.releases[index];
        let yaml = |value: &Value| serde_saphyr::to_string(value).unwrap();
        let behind = |condition: &str, text: &str| format!("{{{{- if {condition} }}}}\n{text}\n{{{{- end }}}}\n");
        let object = |name: &str| {
            format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .Release.Name }}}}-{name}\ndata: {{a: b}}\n"
            )
        };
        let switch =
            if self.has_second_switch { "or .Values.installCRDs .Values.legacyCRDs" } else { ".Values.installCRDs" };
        let widgets = |is_templated| self.definition(release, "Widget", group, is_templated);
        let mut metadata = format!("apiVersion: v2\nname: op\nversion: {}.0.0\n", index + 1);
        let values = format!(
            "installCRDs: true\nlegacyCRDs: false\ngadgets: {}\npersistence: false\nbroken: false\n",
            self.gadgets_by_default
        );
        let claim = object(if self.uses_chart_name { "{{ .Chart.Name }}-data" } else { "data" });
        let mut files = vec![
            ("values.yaml", values),
            ("templates/settings.yaml", object("settings")),
            ("templates/claim.yaml", behind(".Values.persistence", &claim)),
            ("templates/broken.yaml", behind(".Values.broken", BROKEN)),
        ];
        match release.home {
            Home::Template => files.push(("templates/widgets.yaml", behind(switch, &yaml(&widgets(true))))),
            Home::Mixed => {
                files.push(("templates/all.yaml", object("mixed") + "---\n" + &behind(switch, &yaml(&widgets(true)))))
            }
            Home::InList => {
                let list = json!({"apiVersion": "v1", "kind": "List", "items": [widgets(true)]});
                files.push(("templates/widgets.yaml", behind(switch, &yaml(&list))));
            }
            Home::Folder => files.push(("crds/widgets.yaml", yaml(&widgets(false)))),
            Home::Subchart { templated, has_workload } => {
                metadata += "dependencies: [{name: part, version: 1.0.0, condition: installCRDs}]\n";
                files.push(("charts/part/Chart.yaml", "apiVersion: v2\nname: part\nversion: 1.0.0\n".to_owned()));
                let path =
                    if templated { "charts/part/templates/widgets.yaml" } else { "charts/part/crds/widgets.yaml" };
                files.push((path, yaml(&widgets(templated))));
                if has_workload {
                    files.push(("charts/part/templates/workload.yaml", object("part")));
                }
            }
        }
        if release.has_gadgets {
            let gadgets = yaml(&self.definition(release, "Gadget", group, true));
            files.push(("templates/gadgets.yaml", behind("and .Values.installCRDs .Values.gadgets", &gadgets)));
        }
        if self.switch_gates_more {
            files.push(("templates/more.yaml", behind("and .Values.installCRDs .Values.persistence", &object("more"))));
        }
        files.push(("Chart.yaml", metadata));
        files.into_iter().map(|(path, text)| (path.to_owned(), text)).collect()
    }
}

/// The API server refuses it, after Helm has written the ConfigMaps and the CRDs.
const BROKEN: &str = "apiVersion: v1\nkind: Service\nmetadata: {name: broken}\nspec: {ports: [{port: 0}]}";

/// Writes each chart and package once.
pub struct Charts {
    pub project: Project,
    /// Changes each package's keeper.
    pub edit_keeper: fn(&str) -> String,
    written: RefCell<BTreeSet<String>>,
}

pub struct Chart {
    pub path: String,
    /// What stands before upstream's values: empty, or a wrapper's key and a dot.
    pub prefix: String,
}

impl Charts {
    pub fn new(project: Project, edit_keeper: fn(&str) -> String) -> Self {
        Self { project, edit_keeper, written: RefCell::default() }
    }

    pub fn upstream(&self, family: &Family, release: usize, group: &str) -> Chart {
        let path = format!("{group}-{}-{release}", family.number);
        if self.written.borrow_mut().insert(path.clone()) {
            for (file, text) in family.files(release, group) {
                self.project.write(&format!("{path}/{file}"), text);
            }
        }
        Chart { path, prefix: String::new() }
    }

    /// `CRDPACK_UNDER_TEST` names another crdpack to build it with.
    pub fn package(&self, family: &Family, release: usize, group: &str, namespace: &str) -> Chart {
        let source = self.project.path(&self.upstream(family, release, group).path);
        let folder = format!("package-{}-{release}", family.number);
        if self.written.borrow_mut().insert(folder.clone()) {
            std::fs::create_dir(self.project.path(&folder)).unwrap();
            let program = std::env::var("CRDPACK_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_crdpack").to_owned());
            let mut init = vec!["-C", &folder, "init", source.to_str().unwrap(), "--name", BUILT_FOR, "-n", namespace];
            init.extend(family.is_wrapped.then_some("--layout=wrap"));
            self.project.exec(program, &init).ok();
            let keeper = format!("{folder}/chart/templates/crdpack-keeper.yaml");
            self.project.write(&keeper, (self.edit_keeper)(&self.project.read(&keeper)));
        }
        let mut prefix = String::new();
        if self.project.yaml(&format!("{folder}/kptfile"))["layout"] == "wrap" {
            let upstream = self.project.yaml(&format!("{folder}/chart/Chart.yaml"))["dependencies"][0].take();
            prefix = format!("{}.", upstream["alias"].as_str().unwrap_or("op"));
        }
        Chart { path: format!("{folder}/chart"), prefix }
    }
}
