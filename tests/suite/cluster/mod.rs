//! The release checks, and CRDs on a real API server under Helm 3 and Helm 4.

mod advice;
mod apply;
mod checks;
mod connection;
mod dry_run;
mod holes;
mod keeper;
mod lifecycle;
mod limits;
mod logins;
mod losses;
mod preflight;
mod proxies;
mod real_charts;
mod scenario;
mod search;
mod served;
mod stored;
mod stub;
mod upstream;
mod values;
