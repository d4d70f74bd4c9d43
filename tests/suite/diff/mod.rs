//! Comparing releases, and moving between them.

mod bump;
mod compare;
mod corpus;
mod fork;
mod upstream;
