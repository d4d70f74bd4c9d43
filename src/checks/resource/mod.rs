//! Whether the release's other objects are accepted and complete.

pub mod api_removed;
mod cr_invalid;
mod cr_unchecked;
mod duplicate_key;
mod hook_order;
mod hook_stuck;
mod image_closed;
mod image_undeclared;
mod leader_rbac;
mod name_too_long;
mod object_duplicate;
mod object_invalid;
mod ref_missing;
mod role_missing;
mod schema_remote;
mod secret_placeholder;
mod secrets;

pub use cr_unchecked::without_crd;

pub(super) const CHECKS: &[super::Check] = &[
    api_removed::check,
    cr_invalid::check,
    cr_unchecked::check,
    ref_missing::check,
    name_too_long::check,
    duplicate_key::check,
    object_invalid::check,
    object_duplicate::check,
    hook_order::check,
    role_missing::check,
    image_undeclared::check,
    image_closed::check,
    hook_stuck::check,
    leader_rbac::check,
    secret_placeholder::check,
    schema_remote::check,
    api_removed::beyond_the_tables,
];
pub(super) const NEEDS: &[super::Needs] = &[ref_missing::needs];
