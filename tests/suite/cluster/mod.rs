//! The release checks, and CRDs on a real API server under Helm 3 and Helm 4.

mod apply;
mod checks;
mod connection;
mod holes;
mod keeper;
mod lifecycle;
mod limits;
mod losses;
mod preflight;
mod real_charts;
mod scenario;
mod search;
mod served;
mod upstream;
mod values;
