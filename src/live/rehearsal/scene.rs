//! What one rehearsal is about: the releases, as far as a render without a cluster shows them, and the given objects.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};

use super::programs::Versions;
use crate::chart::Chart;
use crate::checks::site;
use crate::crd::Crd;
use crate::kube::{Object, ObjectRef, Place, Scopes};
use crate::release::paths::Root;
use crate::render::{Helm, RenderOptions, Secrets, Staged};
use crate::report::Location;
use crate::text::pattern;

const SHOWN_CHARACTERS: usize = 1000;
const SHOWN_STRUCTURE: usize = 300;

/// The server quotes a value that it refuses, which can be a whole pod template.
static STRUCTURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"Invalid value: [\w.&]*\{.*?\}: "));

/// The old release, or the new one.
pub struct Side<'a> {
    pub chart: &'a Chart,
    path: &'a Path,
    pub staged: Staged<'a>,
    pub options: RenderOptions,
    pub objects: Vec<Object>,
    /// A chart may need a cluster in order to render, so Helm is still asked.
    pub render_error: Option<anyhow::Error>,
}

impl<'a> Side<'a> {
    pub fn render(
        helm: &'a Helm,
        chart: &'a Chart,
        path: &'a Path,
        options: RenderOptions,
        existing: &[Object],
    ) -> Result<Self> {
        let staged = helm.stage(chart)?;
        let mut with_their_apis = options.clone();
        for crd in Crd::among(existing) {
            for api in crd.served_versions().map(|version| format!("{}/{version}", crd.resource_group())) {
                with_their_apis.api_versions.extend([format!("{api}/{}", crd.resource_kind()), api]);
            }
        }
        let (objects, render_error) = match staged.render_leniently(&with_their_apis) {
            Ok(rendered) => (rendered.objects, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        Ok(Self { chart, path, staged, options, objects, render_error })
    }

    /// `name version`.
    pub fn title(&self) -> String {
        format!("{} {}", self.chart.name(), self.chart.version())
    }

    pub fn location(&self, object: &Object, path: &[&str]) -> Location {
        let location = site::find(Some(self.chart), object, path).location;
        Location { file: Root::new(self.chart, self.path).join(&location.file), ..location }
    }
}

pub struct Scene<'a> {
    pub old: Option<Side<'a>>,
    pub new: Side<'a>,
    pub existing: &'a [Object],
    pub versions: &'a Versions,
    pub scopes: Scopes,
}

impl<'a> Scene<'a> {
    pub fn new(old: Option<Side<'a>>, new: Side<'a>, existing: &'a [Object], versions: &'a Versions) -> Self {
        let mut scene = Self { old, new, existing, versions, scopes: Scopes::default() };
        scene.scopes = Scopes::of(scene.objects());
        scene
    }

    /// The release that is installed.
    pub fn first(&self) -> &Side<'a> {
        self.old.as_ref().unwrap_or(&self.new)
    }

    pub fn sides(&self) -> impl Iterator<Item = &Side<'a>> {
        self.old.iter().chain([&self.new])
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.sides().flat_map(|side| &side.objects).chain(self.existing)
    }

    pub fn id(&self, object: &Object) -> ObjectRef {
        self.scopes.place(object.id(), &self.new.options.namespace)
    }

    /// Whether Helm alone has given the server the CRD that `side` has for this custom resource.
    pub fn has_current_crd(&self, side: &Side<'_>, object: &Object) -> bool {
        let Some(crd) = Crd::among(&side.objects).find(|crd| crd.defines(object)) else { return false };
        let installed = Crd::among(&self.first().objects).find(|it| it.name() == crd.name());
        crd.origin.place != Place::CrdsFolder || installed.is_some_and(|it| it.api_digest() == crd.api_digest())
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
        let masked = Secrets::by_key(&values).and_those_in(self.objects()).mask(said.trim(), self.new.chart);
        let shortened = |found: &Captures<'_>| match found[0].len() {
            ..=SHOWN_STRUCTURE => found[0].to_owned(),
            _ => "Invalid value: {…}: ".to_owned(),
        };
        let masked = STRUCTURE.replace_all(&masked, shortened).into_owned();
        let characters: Vec<char> = masked.chars().collect();
        if characters.len() <= SHOWN_CHARACTERS {
            return masked;
        }
        let (start, end) =
            (&characters[..SHOWN_CHARACTERS / 2], &characters[characters.len() - SHOWN_CHARACTERS / 2..]);
        format!("{} … {}", String::from_iter(start), String::from_iter(end))
    }
}
