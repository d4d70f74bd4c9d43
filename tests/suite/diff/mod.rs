//! Comparing releases, and moving between them.

mod adoption;
mod affected;
mod base;
mod big_bang;
mod bump;
mod bump_images;
pub mod bump_many;
mod bump_others;
mod bump_readme;
mod bump_revision;
mod bump_upstream;
mod compare;
mod convert;
mod corpus;
mod fields;
mod fork;
mod live;
mod pinned_copies;
mod plan;
mod predictions;
mod raised;
mod remote;
pub mod repository;
mod review;
mod upgrades;
pub mod upstream;
