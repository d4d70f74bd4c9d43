//! When Helm creates an object during an install.

use crate::k8s::Object;

/// Hooks run one at a time, by weight and then by name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum InstallPhase<'a> {
    PreInstall { weight: i64, name: &'a str },
    Manifest,
    PostInstall { weight: i64, name: &'a str },
    NotAtInstall,
}

impl<'a> InstallPhase<'a> {
    pub fn of(object: &'a Object) -> Self {
        let weight = object.annotation("helm.sh/hook-weight").and_then(|weight| weight.parse().ok()).unwrap_or(0);
        let runs_at = |event| object.hooks().any(|hook| hook == event);
        if runs_at("pre-install") {
            Self::PreInstall { weight, name: object.name() }
        } else if runs_at("post-install") {
            Self::PostInstall { weight, name: object.name() }
        } else if object.is_hook() {
            Self::NotAtInstall
        } else {
            Self::Manifest
        }
    }
}
