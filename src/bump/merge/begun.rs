//! The image tags and the `appVersion` that someone has changed since an earlier state of a chart.

use anyhow::Result;

use super::annotation::{edit_annotation, listed_image};
use super::image::tags;
use super::lines::edit_file;
use super::moves::{Followed, Move};
use super::version_line::app_version;
use crate::helm::chart::{Chart, Files, IMAGES_ANNOTATION};
use crate::k8s::Lookup;
use crate::k8s::images::Name;
use crate::k8s::trail::steps;
use crate::yaml::{self, edit};

/// Gives `files` the tags of `base` back, and says how they had moved. An image that was added or replaced is no move.
pub fn undo_moves(base: &Chart, files: &mut Files) -> Result<Followed> {
    let mut moved = Followed::default();
    let declared = base.metadata.declared_images();
    edit_file(files, "Chart.yaml", |text| {
        let mut text = text.to_owned();
        if let Some((old, new)) =
            app_version(base).zip(yaml::raw_scalar(&text, &["appVersion"])).filter(|(a, b)| a != b)
        {
            Move::new("appVersion", &old, &new).add_to(&mut moved.versions);
            text = edit::set(&text, &["appVersion"], &old.into())?;
        }
        let now = text.clone();
        edit_annotation(&text, IMAGES_ANNOTATION, |line| {
            let reference = listed_image(line).filter(|it| declared.iter().all(|old| old.image != *it))?;
            let new = Name::parse(reference);
            let is_gone = |image: &str| !now.lines().any(|line| listed_image(line) == Some(image));
            let old =
                declared.iter().find(|it| Name::parse(&it.image).repository == new.repository && is_gone(&it.image))?;
            Move::new(new.repository, Name::parse(&old.image).tag?, new.suffix.strip_prefix(':')?)
                .add_to(&mut moved.images);
            Some(line.replace(reference, &old.image))
        })
    })?;
    let (old_values, old_tags) = (base.values()?, tags(base.text("values.yaml").unwrap_or_default())?);
    edit_file(files, "values.yaml", |text| {
        let mut edited = text.to_owned();
        for new in tags(text)?.iter().filter(|tag| !tag.text.is_empty()) {
            let old = old_tags.iter().find(|old| old.path == new.path && old.images == new.images);
            let Some(old) = old.filter(|old| !old.text.is_empty() && old.text != new.text) else { continue };
            let path = steps(&new.path);
            let written = yaml::raw_scalar(text, &path).unwrap_or_default();
            let to = written.find('@').map_or(new.text.clone(), |at| format!("{}{}", new.text, &written[at..]));
            new.names().iter().for_each(|image| Move::new(image, &old.text, &to).add_to(&mut moved.images));
            edited = edit::set(&edited, &path, old_values.at(&path))?;
        }
        Ok(edited)
    })?;
    Ok(moved)
}
