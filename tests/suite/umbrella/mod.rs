//! `verify --umbrella`, umbrellas of subcharts, and `entry`.

mod across;
mod application_sets;
mod argo_cd;
mod big_bang;
mod building;
mod compare;
mod deployment;
mod example;
mod fleet;
mod flux_repository;
mod gate;
mod helm_charts;
mod helmfile;
mod installers;
mod live;
mod member;
mod repository;
mod sources;
mod subcharts;
mod synced;
mod variables;
mod wrappers;
