//! `verify --umbrella`, umbrellas of subcharts, and `entry`.

mod across;
mod argo_cd;
mod big_bang;
mod compare;
mod deployment;
mod example;
mod fleet;
mod flux_repository;
mod live;
mod member;
mod repository;
mod sources;
mod subcharts;
mod synced;
