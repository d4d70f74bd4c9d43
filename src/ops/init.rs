//! `init`: writes `kptfile` for an upstream chart, or for the package that is already in `chart/`.

use anyhow::{Result, bail};

use crate::context::{Context, Outcome};
use crate::error::problem;
use crate::package::init::{self, InitOptions};
use crate::package::tree::Tree;
use crate::package::{KPTFILE, LOCK, plan};
use crate::render::Helm;
use crate::source::{Fetcher, holds_token};

pub fn run(context: &Context, options: &InitOptions) -> Result<Outcome> {
    let mut tree = Tree::open(context)?;
    if let Some(present) = [KPTFILE, LOCK].into_iter().find(|name| tree.get(name).is_some()) {
        bail!(problem(
            format!("{} already exists", tree.shown(present)),
            "edit kptfile and run `crdpack sync`, or remove it, its lock and chart/ to start again"
        ));
    }
    let (helm, fetcher) = (Helm::locate(context)?, Fetcher::new(context)?);
    let lock = match &options.source {
        Some(source) => init::create(context, &helm, &fetcher, &mut tree, source, options)?,
        None => init::adopt(context, &helm, &fetcher, &mut tree, options)?,
    };
    if options.repo.as_deref().is_some_and(holds_token) {
        context.warn("kptfile holds the repository's query; if that is a secret, give the URL to `helm repo add`, and remove the query from kptfile");
    }
    plan::summary(&lock).print(context)
}
