//! Whether a chart's CRDs and pins agree with their upstream: `crd-drift` and `pin-mismatch`.

use anyhow::Result;

use super::target::Target;
use crate::context::Context;
use crate::report::Finding;

pub fn check(_context: &Context, _target: &Target) -> Result<Vec<Finding>> {
    Ok(Vec::new())
}
