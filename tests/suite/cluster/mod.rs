//! The release checks, and CRDs on a real API server under Helm 3 and Helm 4.

mod apply;
mod checks;
mod connection;
mod preflight;
mod scenario;
mod served;
mod upstream;
mod values;
