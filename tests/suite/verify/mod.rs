//! `verify` and `explain`: the command, its reports, and the webhook and certificate checks.

mod api_server;
mod certificates;
mod command;
mod corpus;
mod fixture;
mod formats;
mod mesh;
mod mutations;
mod noise;
mod pki;
mod reach;
mod unprotected;
