//! An object that is too large for the client-side apply of its Application.

use crate::checks::Installer;
use crate::crd::{ANNOTATION_BYTES, Crd};
use crate::gitops::argocd::Application;
use crate::k8s::Object;
use crate::report::{CheckId, Finding, Location};

/// Client-side apply copies an object of any kind into an annotation, whose size is limited.
pub fn too_large(object: &Object, applier: &Object) -> Option<Finding> {
    if !Application::new(applier)?.is_client_side() || Installer::avoids_client_side_apply(object) {
        return None;
    }
    let size = object.value.to_string().len();
    let check = if Crd::new(object).is_some() { CheckId::CrdTooLarge } else { CheckId::ObjectInvalid };
    (size > ANNOTATION_BYTES).then(|| {
        Finding::error(check, object.id(), "this object is too large for client-side apply, which its Application uses")
            .detail("size", format!("{size} bytes as JSON, of at most {ANNOTATION_BYTES}"))
            .help("add `ServerSideApply=true` to the Application's `syncPolicy.syncOptions`")
            .at(Location::file(&object.origin.file))
    })
}
