//! Comparing releases, and moving between them.

mod big_bang;
mod bump;
mod bump_images;
mod bump_others;
mod bump_readme;
mod compare;
mod corpus;
mod fork;
pub mod repository;
pub mod upstream;
