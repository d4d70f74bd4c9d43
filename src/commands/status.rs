//! `status`: judges a live release, or saved objects.

use std::time::Duration;

use anyhow::Result;

use crate::health::status::{StatusOptions, WatchedRelease, output, role, saved, watch};
use crate::report::Format;
use crate::util::context::{Context, Outcome};

pub fn run(context: &Context, options: &StatusOptions) -> Result<Outcome> {
    if options.print_role {
        context.require_format(&[Format::Text, Format::Json])?;
    }
    if !options.objects.is_empty() {
        return output::print(context, &saved::judge(context, options)?);
    }
    let release = WatchedRelease::load(context, options)?;
    if options.print_role {
        context.print(&role::render(context, &release, &options.role, &options.cluster)?)?;
        return Ok(Outcome::Passed);
    }
    let timeout = if options.wait { options.timeout } else { Duration::ZERO };
    output::print(context, &watch::judge(context, &release, &options.cluster, timeout)?)
}
