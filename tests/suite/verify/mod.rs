//! `verify` and `explain`: the command, its reports, and the webhook and certificate checks.

mod api_server;
mod big_bang;
mod certificates;
mod command;
mod corpus;
mod fixture;
mod formats;
mod installs;
mod mesh;
mod mutations;
mod noise;
pub mod pki;
mod reach;
mod scale;
mod secrets;
mod startup;
mod unprotected;
mod values;
