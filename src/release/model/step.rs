//! What happens to one object.

use crate::crd::Role;
use crate::crd::schema::Violation;
use crate::k8s::immutable::ImmutableField;
use crate::k8s::{Object, ObjectRef};

pub struct Step<'a> {
    pub id: ObjectRef,
    /// The object in the old release, and in the new one.
    pub old: Option<(Role, &'a Object)>,
    pub new: Option<(Role, &'a Object)>,
    pub fate: Fate,
    /// What would give it a milder fate, and only a cluster can tell.
    pub unless: Option<&'static str>,
}

#[derive(Debug)]
pub enum Fate {
    Create,
    Update,
    /// Deleted, and created again.
    Recreate,
    Leave(Why),
    Delete,
    /// The upgrade fails at this object.
    Refuse(Stop),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Why {
    Unchanged,
    /// The release no longer tracks it, and this is why it stays.
    Spared(&'static str),
    /// The installer does not write or delete it at this time: it is in `crds/`, or a hook for another event.
    NotApplied,
    /// It is already gone from the cluster.
    Absent,
}

#[derive(Debug)]
pub enum Stop {
    /// Fields of a built-in kind that cannot change.
    Immutable(Vec<ImmutableField>),
    /// The rules of its CRD that forbid this change.
    Transition(Vec<Violation>),
    /// The cluster has it, and the release does not own it.
    Unowned(Leftover),
    /// Helm would delete this CRD, so the keeper stops the upgrade.
    Keeper,
}

/// An object that the cluster has outside the release's manifest.
#[derive(Debug)]
pub struct Leftover {
    pub because: String,
    pub is_certain: bool,
    pub has_other_owner: bool,
}

impl Fate {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Recreate => "recreate",
            Self::Leave(_) => "leave",
            Self::Delete => "delete",
            Self::Refuse(_) => "refuse",
        }
    }
}

impl<'a> Step<'a> {
    pub fn old_object(&self) -> Option<&'a Object> {
        self.old.map(|(_, object)| object)
    }

    pub fn new_object(&self) -> Option<&'a Object> {
        self.new.map(|(_, object)| object)
    }

    pub fn old_role(&self) -> Option<Role> {
        self.old.map(|(role, _)| role)
    }

    pub fn new_role(&self) -> Option<Role> {
        self.new.map(|(role, _)| role)
    }

    /// Whether the new manifest has the object, or would if the upgrade went on.
    pub fn is_in_manifest(&self) -> bool {
        let is_left_out = matches!(
            self.fate,
            Fate::Delete | Fate::Refuse(Stop::Keeper) | Fate::Leave(Why::NotApplied | Why::Spared(_))
        );
        matches!(self.new_role(), Some(Role::Manifest | Role::Keeper)) && !is_left_out
    }

    /// Whether the object that the cluster has now is deleted, even if another takes its place.
    pub fn destroys(&self) -> bool {
        matches!(self.fate, Fate::Delete | Fate::Recreate)
    }
}
