//! What one rehearsal is about: the releases, as far as a render without a cluster shows them, and the given objects.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::programs::KubeVersions;
use crate::checks::site;
use crate::cluster::admission;
use crate::crd::Crd;
use crate::gitops::declared::CrdUpgrade;
use crate::helm::chart::Chart;
use crate::helm::render::{Helm, RenderOptions, Secrets, Staged};
use crate::k8s::{Object, ObjectRef, Place, Scopes};
use crate::release::paths::ChartRoot;
use crate::report::Location;

/// Each is a group and a kind.
pub type Kinds = BTreeSet<(String, String)>;

/// The old release, or the new one.
pub struct RehearsedSide<'a> {
    pub chart: &'a Chart,
    path: &'a Path,
    pub staged: Staged<'a>,
    pub options: RenderOptions,
    pub objects: Vec<Object>,
    /// A chart may need a cluster in order to render, so Helm is still asked.
    pub render_error: Option<anyhow::Error>,
    /// For the Helm command that deploys it.
    pub flags: Vec<String>,
    /// What is done with `crds/` before Helm upgrades to it.
    pub crd_upgrade: CrdUpgrade,
}

impl<'a> RehearsedSide<'a> {
    pub fn render(
        helm: &'a Helm,
        chart: &'a Chart,
        path: &'a Path,
        options: RenderOptions,
        existing: &[Object],
    ) -> Result<Self> {
        let mut with_their_apis = options.clone();
        let mut side = Self::rendered(helm, chart, path, options, Vec::new())?;
        for crd in Crd::among(existing) {
            for api in crd.served_versions().map(|version| format!("{}/{version}", crd.resource_group())) {
                with_their_apis.api_versions.extend([format!("{api}/{}", crd.resource_kind()), api]);
            }
        }
        match side.staged.render_leniently(&with_their_apis) {
            Ok(rendered) => side.objects = rendered.objects,
            Err(error) => side.render_error = Some(error),
        }
        Ok(side)
    }

    pub fn rendered(
        helm: &'a Helm,
        chart: &'a Chart,
        path: &'a Path,
        options: RenderOptions,
        objects: Vec<Object>,
    ) -> Result<Self> {
        let staged = helm.stage(chart)?;
        let crd_upgrade = CrdUpgrade::Skips;
        Ok(Self { chart, path, staged, options, objects, render_error: None, flags: Vec::new(), crd_upgrade })
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    /// `name version`.
    pub fn title(&self) -> String {
        format!("{} {}", self.chart.name(), self.chart.version())
    }

    pub fn location(&self, object: &Object, path: &[&str]) -> Location {
        let location = site::find(Some(self.chart), object, path).location;
        Location { file: ChartRoot::new(self.chart, self.path).join(&location.file), ..location }
    }
}

pub struct Scene<'a> {
    pub old: Option<RehearsedSide<'a>>,
    pub new: RehearsedSide<'a>,
    pub existing: &'a [Object],
    pub versions: &'a KubeVersions,
    pub scopes: Scopes,
    /// The kinds whose CRDs other releases of the same rehearsal bring.
    pub defined_elsewhere: Kinds,
}

impl<'a> Scene<'a> {
    pub fn new(
        old: Option<RehearsedSide<'a>>,
        new: RehearsedSide<'a>,
        existing: &'a [Object],
        versions: &'a KubeVersions,
    ) -> Self {
        let mut scene =
            Self { old, new, existing, versions, scopes: Scopes::default(), defined_elsewhere: Kinds::new() };
        scene.scopes = Scopes::of(scene.objects());
        scene
    }

    /// The release that is installed.
    pub fn first(&self) -> &RehearsedSide<'a> {
        self.old.as_ref().unwrap_or(&self.new)
    }

    pub fn sides(&self) -> impl Iterator<Item = &RehearsedSide<'a>> {
        self.old.iter().chain([&self.new])
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.sides().flat_map(|side| &side.objects).chain(self.existing)
    }

    pub fn id(&self, object: &Object) -> ObjectRef {
        self.scopes.place(object.id(), &self.new.options.namespace)
    }

    /// Whether Helm alone has given the server the CRD that `side` has for this custom resource.
    pub fn has_current_crd(&self, side: &RehearsedSide<'_>, object: &Object) -> bool {
        let Some(crd) = Crd::among(&side.objects).find(|crd| crd.defines(object)) else { return false };
        let installed = Crd::among(&self.first().objects).find(|it| it.name() == crd.name());
        crd.origin.place != Place::CrdsFolder
            || side.crd_upgrade == CrdUpgrade::Overwrites
            || installed.is_some_and(|it| it.api_digest() == crd.api_digest())
    }

    /// In the user's file, or in the newest release that has the object.
    pub fn location(&self, object: &Object, path: &[&str]) -> Location {
        let id = self.id(object);
        let is_new = self.new.objects.iter().any(|it| self.id(it) == id && it.origin.file == object.origin.file);
        match object.origin.place {
            Place::Plain => site::find(None, object, path).location,
            _ if is_new => self.new.location(object, path),
            _ => self.first().location(object, path),
        }
    }

    /// What Helm or the server said, without secrets and without the middle of a long quotation.
    pub fn shown(&self, said: &str) -> String {
        let values = self
            .sides()
            .flat_map(|side| [side.options.values_file(), side.options.supplied_values().unwrap_or_default()])
            .collect();
        admission::shown(said, &Secrets::by_key(&values).and_those_in(self.objects()), self.new.chart)
    }
}
