//! Whether the release's other objects are accepted and complete.

mod cr_invalid;
mod cr_unchecked;
mod duplicate_key;
mod image_undeclared;
mod name_too_long;
mod ref_missing;
mod secrets;

pub(super) const CHECKS: &[super::Check] = &[
    cr_invalid::check,
    cr_unchecked::check,
    ref_missing::check,
    name_too_long::check,
    duplicate_key::check,
    image_undeclared::check,
];
pub(super) const NEEDS: &[super::Needs] = &[ref_missing::needs];
