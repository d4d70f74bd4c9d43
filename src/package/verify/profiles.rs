//! Which renders to make.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::helm::render::RenderOptions;
use crate::k8s::Object;
use crate::package::Profile;
use crate::package::target::Target;
use crate::release::manifests::read_objects;
use crate::release::paths;
use crate::report::DEFAULT_PROFILE;
use crate::util::error::problem;
use crate::util::text;

/// One render, and the cluster that it is for.
pub struct ProfilePlan {
    pub name: String,
    pub options: RenderOptions,
    pub existing: Vec<Object>,
    pub umbrella: Option<crate::package::UmbrellaProfile>,
}

impl ProfilePlan {
    /// Says which profile an error belongs to, where that is not plain.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        if self.name == DEFAULT_PROFILE { error } else { error.context(format!("in the profile `{}`", self.name)) }
    }
}

/// The profiles `wanted`, or all of them, the defaults first. A profile called `default` replaces the bare defaults.
pub fn plan(target: &Target, wanted: &[String], existing: &[Object]) -> Result<Vec<ProfilePlan>> {
    let bare = Profile::default();
    let mut known = BTreeMap::from([(DEFAULT_PROFILE, &bare)]);
    known.extend(target.kptfile().iter().flat_map(|file| &file.profiles).map(|(name, each)| (name.as_str(), each)));
    if let Some(unknown) = wanted.iter().find(|name| !known.contains_key(name.as_str())) {
        let help = match text::nearest(unknown, known.keys().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if known.len() == 1 => "profiles are written under `profiles` in a package's kptfile".to_owned(),
            None => format!("the profiles are {}", text::some_of(known.keys(), usize::MAX)),
        };
        bail!(problem(format!("there is no profile `{unknown}`"), help));
    }
    let mut chosen: Vec<_> = known.into_iter().collect();
    chosen.retain(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name));
    chosen.sort_by_key(|(name, _)| *name != DEFAULT_PROFILE);
    let plan = |(name, profile): (&str, &Profile)| {
        plan_one(target, name, profile, existing).with_context(|| format!("in the profile `{name}`"))
    };
    chosen.into_iter().map(plan).collect()
}

fn plan_one(target: &Target, name: &str, profile: &Profile, existing: &[Object]) -> Result<ProfilePlan> {
    let dir = target.package.as_ref().map_or(Path::new("."), |package| &package.dir);
    let files: Vec<String> = profile.existing.iter().map(|file| paths::shown(&dir.join(file))).collect();
    let existing = [existing, &read_objects(&Default::default(), &files)?].concat();
    Ok(ProfilePlan {
        name: name.to_owned(),
        options: target.profile_options(profile)?,
        umbrella: profile.umbrella.clone(),
        existing,
    })
}
