//! Comparing releases, and moving between them.

mod affected;
mod base;
mod big_bang;
mod bump;
mod bump_images;
mod bump_others;
mod bump_readme;
mod compare;
mod corpus;
mod fields;
mod fork;
mod live;
mod plan;
mod predictions;
mod raised;
mod remote;
pub mod repository;
mod review;
mod upgrades;
pub mod upstream;
