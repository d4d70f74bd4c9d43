//! `image-missing`, as far as it is known without asking: an image in a registry that has closed.

use crate::checks::Release;
use crate::k8s::images;
use crate::k8s::trail::steps;
use crate::report::{CheckId, Finding};

/// Each with the place that its images moved to.
const CLOSED: [(&str, &str); 1] = [("gcr.io/kubebuilder/", "registry.k8s.io/kubebuilder/")];

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for object in release.objects {
        for image in images::of(object) {
            let Some((old, new)) = CLOSED.iter().find(|(old, _)| image.reference.starts_with(old)) else { continue };
            let message = format!("{} is in a registry that has closed", image.reference);
            let moved = image.reference.replacen(old, new, 1);
            let finding = Finding::warning(CheckId::ImageMissing, object.id(), message)
                .at(release.locate(object, &steps(&image.path)))
                .help(format!("take {moved} or a copy of your own, and confirm it with --check-images"));
            findings.push(finding);
        }
    }
    findings
}
