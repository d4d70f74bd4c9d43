//! Upstream's releases in each shape, and their packages. Each is built once, when it is first needed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::steps::Release;
use crate::cluster::upstream::{Kind, kind};
use crate::support::{Project, yaml_documents};

pub const GROUP: &str = "search.example.com";
pub const NEWEST: u8 = 4;

/// Version 2 adds a field and a CRD, 3 adds fields and drops a CRD, and 4 adds one field and drops another.
fn kinds(version: u8) -> Vec<Kind> {
    let widget = kind("Widget").converted_by("default", "converter");
    match version {
        1 => vec![widget, kind("Gadget")],
        2 => vec![widget.field("colour"), kind("Gadget"), kind("Gizmo")],
        3 => vec![widget.field("colour").field("shape"), kind("Gizmo").field("colour")],
        _ => vec![widget.field("shape").field("weight"), kind("Gizmo").field("colour")],
    }
}

pub fn definitions(version: u8) -> Vec<Value> {
    kinds(version).iter().map(|kind| kind.definition(GROUP)).collect()
}

/// Where upstream has its CRDs, and how it is packaged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Switched,
    SwitchedToSubchart,
    SwitchedFork,
    Unswitched,
    Folder,
    FolderFork,
    StrippedTemplates,
    StrippedFork,
    StrippedFolder,
    CrdsOnly,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Templates behind `installCRDs`.
    BehindSwitch,
    Templates,
    CrdsFolder,
}

pub struct Recipe {
    pub place: Place,
    init_flag: &'static str,
    /// What goes before the name of one of upstream's values.
    pub values_prefix: &'static str,
    /// The CRDs are in the package's own `crds/`, so the keeper renders them.
    pub moves_crds: bool,
}

impl Recipe {
    /// In the package too, upstream's templates render the CRDs.
    pub fn templates_crds(&self) -> bool {
        !self.moves_crds && self.place != Place::CrdsFolder
    }
}

impl Shape {
    pub const ALL: [Self; 10] = [
        Self::Switched,
        Self::SwitchedToSubchart,
        Self::SwitchedFork,
        Self::Unswitched,
        Self::Folder,
        Self::FolderFork,
        Self::StrippedTemplates,
        Self::StrippedFork,
        Self::StrippedFolder,
        Self::CrdsOnly,
    ];

    pub fn recipe(self) -> Recipe {
        let (place, init_flag, values_prefix, moves_crds) = match self {
            Self::Switched => (Place::BehindSwitch, "--location=chart", "upstream.", true),
            Self::SwitchedToSubchart => (Place::BehindSwitch, "--location=subchart", "upstream.", true),
            Self::SwitchedFork => (Place::BehindSwitch, "--layout=fork", "", true),
            Self::Unswitched => (Place::Templates, "--location=in-place", "upstream.", false),
            Self::Folder => (Place::CrdsFolder, "--location=in-place", "upstream.", false),
            Self::FolderFork => (Place::CrdsFolder, "--layout=fork", "", true),
            Self::StrippedTemplates => (Place::Templates, "--layout=wrap", "upstream.", true),
            Self::StrippedFork => (Place::Templates, "--layout=fork", "", true),
            Self::StrippedFolder => (Place::CrdsFolder, "--layout=wrap", "upstream.", true),
            Self::CrdsOnly => (Place::BehindSwitch, "--crds-only", "", true),
        };
        Recipe { place, init_flag, values_prefix, moves_crds }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Upstream,
    Package,
}

pub struct Chart {
    pub path: String,
    /// What `crds/` holds, at every depth.
    pub crds_folder: Vec<Value>,
}

pub struct Charts {
    project: Project,
    edit_keeper: fn(&str) -> String,
    built: RefCell<BTreeMap<(Shape, Source, u8), Rc<Chart>>>,
}

impl Charts {
    pub fn new(edit_keeper: fn(&str) -> String) -> Self {
        Self { project: Project::new(), edit_keeper, built: RefCell::default() }
    }

    pub fn get(&self, shape: Shape, source: Source, version: u8) -> Rc<Chart> {
        if let Some(chart) = self.built.borrow().get(&(shape, source, version)) {
            return chart.clone();
        }
        let folder = format!("{shape:?}-{source:?}-{version}");
        let folder = match source {
            Source::Upstream => self.write_upstream(folder, shape.recipe().place, version),
            Source::Package => self.package(&folder, shape, version),
        };
        let files = self.project.snapshot(&folder).into_iter();
        let in_crds =
            files.filter(|(path, _)| path.split('/').any(|part| part == "crds") && !path.contains("templates/"));
        let mut crds_folder: Vec<Value> = in_crds
            .flat_map(|(_, bytes)| yaml_documents(&String::from_utf8_lossy(&bytes)))
            .filter(|document| document["kind"] == "CustomResourceDefinition")
            .collect();
        if source == Source::Package && !shape.recipe().moves_crds {
            crds_folder.extend(self.get(shape, Source::Upstream, version).crds_folder.clone());
        }
        let chart = Rc::new(Chart { path: self.project.path(&folder).display().to_string(), crds_folder });
        self.built.borrow_mut().insert((shape, source, version), chart.clone());
        chart
    }

    /// `gizmos=false` turns off a feature with its templated CRD, and `broken=true` adds an object that is refused.
    fn write_upstream(&self, folder: String, place: Place, version: u8) -> String {
        let file = |path: &str, text: &str| self.project.write(&format!("{folder}/{path}"), text);
        file("Chart.yaml", &format!("apiVersion: v2\nname: widgets\nversion: {version}.0.0\n"));
        let switch = if place == Place::BehindSwitch { "installCRDs: true\n" } else { "" };
        file("values.yaml", &format!("{switch}gizmos: true\nbroken: false\n"));
        file("templates/objects.yaml", OBJECTS);
        for kind in kinds(version) {
            let (plural, mut text) = (kind.plural(), kind.yaml(GROUP));
            if place == Place::CrdsFolder {
                file(&format!("crds/{plural}.yaml"), &text);
                continue;
            }
            if plural == "gizmos" {
                text = only_if("gizmos", &text);
            }
            if place == Place::BehindSwitch {
                text = only_if("installCRDs", &text);
            }
            file(&format!("templates/{plural}.yaml"), &text);
        }
        folder
    }

    fn package(&self, folder: &str, shape: Shape, version: u8) -> String {
        let (upstream, name) = (self.get(shape, Source::Upstream, version), Release::Kptfile.name());
        std::fs::create_dir(self.project.path(folder)).unwrap();
        let init = ["-C", folder, "init", &upstream.path, "--name", name, "-n", name, shape.recipe().init_flag];
        self.project.run(&init).ok();
        let keeper = format!("{folder}/chart/templates/crdpack-keeper.yaml");
        if self.project.path(&keeper).exists() {
            self.project.write(&keeper, (self.edit_keeper)(&self.project.read(&keeper)));
        }
        format!("{folder}/chart")
    }
}

fn only_if(value: &str, text: &str) -> String {
    format!("{{{{- if .Values.{value} }}}}\n{text}\n{{{{- end }}}}\n")
}

/// Helm sends a ReplicationController after the CRDs, so a broken upgrade fails with its CRDs written.
const OBJECTS: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {version: {{ quote .Chart.Version }} }
{{- if .Values.gizmos }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: gizmo-settings}
{{- end }}
{{- if .Values.broken }}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: broken}
spec: {replicas: -1}
{{- end }}
";
