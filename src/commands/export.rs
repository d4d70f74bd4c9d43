//! `export`: every locked source in a folder that serves as the cache of a machine with no network.

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::json;

use crate::helm::chart::CHART_DIR;
use crate::package::PackageFile;
use crate::package::{Kptfile, LOCK, Lock};
use crate::report::{Report, Section};
use crate::source::{Fetcher, Pin};
use crate::util::context::{Context, Outcome};
use crate::util::error::problem;
use crate::util::text;

pub fn run(context: &Context, folder: &Path) -> Result<Outcome> {
    let kptfile = Kptfile::load(&context.dir)?;
    let lock = Lock::find(&context.dir)?
        .ok_or_else(|| problem(format!("the package has no {LOCK}"), "run `crdpack sync` first"))?
        .with_tokens_of(&kptfile);
    let (fetcher, folder) = (Fetcher::new(context)?, context.path(folder));
    for vendored in std::fs::read_dir(context.path(CHART_DIR).join("charts")).into_iter().flatten().flatten() {
        if vendored.path().extension().is_some_and(|ending| ending == "tgz") {
            fetcher.seed(&fs_err::read(vendored.path())?)?;
        }
    }
    let pins: Vec<&Pin> = lock.pins().collect();
    let copies: Vec<Result<()>> = pins.par_iter().map(|pin| fetcher.export(pin, &folder)).collect();
    copies.into_iter().collect::<Result<()>>()?;

    let mut report = Report::listing();
    report.sections.push(Section::List {
        title: format!("Exported {} to {}", text::count(pins.len(), "source"), folder.display()),
        items: pins.iter().map(|pin| format!("{}  {}", pin.sha256.prefixed(), pin.source)).collect(),
    });
    let sources = pins.iter().map(|pin| json!({"source": pin.source.to_string(), "sha256": pin.sha256}));
    report.data.insert("sources".to_owned(), sources.collect());
    context.note("to build from it, set CRDPACK_CACHE_DIR to that folder and pass --offline");
    report.print(context)
}
