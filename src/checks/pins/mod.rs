//! Whether a chart that has no `kptfile` agrees with itself about its upstream.

mod crd_drift;
mod pin_mismatch;

pub use crd_drift::check as crd_drift;
pub use pin_mismatch::check as mismatches;
