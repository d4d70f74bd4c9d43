//! `verify --umbrella`, umbrellas of subcharts, and `entry`.

mod across;
mod big_bang;
mod deployment;
mod example;
mod fleet;
mod sources;
mod subcharts;
mod synced;
