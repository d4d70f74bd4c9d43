//! `list`: the packages under a folder.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::helm::chart::CHART_DIR;
use crate::package::fleet::{no_packages, not_done, packages};
use crate::package::{Kptfile, Lock, PackageFile};
use crate::report::{Format, Report, Section};
use crate::util::context::{Context, Outcome};
use crate::util::text::{self, count};

pub fn run(context: &Context) -> Result<Outcome> {
    let describe = |package: &Path| -> Result<Value> {
        let dir = context.path(package);
        let (kptfile, lock) = (Kptfile::load(&dir)?, Lock::find(&dir)?);
        let metadata = text::read(&dir.join(CHART_DIR).join("Chart.yaml")).unwrap_or_default();
        let own = |key: &str| crate::yaml::raw_scalar(&metadata, &[key]);
        let upstream = kptfile.upstream.unwrap_or_default();
        Ok(json!({
            "path": package,
            "name": own("name").or(upstream.chart).or(kptfile.release.name),
            "version": own("version"),
            "upstream": upstream.version.or(lock.and_then(|lock| lock.upstream?.version)),
            "layout": kptfile.layout,
        }))
    };
    let (mut described, mut findings) = (Vec::new(), Vec::new());
    for package in packages(&context.dir) {
        // A broken package stays in a CI matrix, where its own job fails.
        described.push(describe(&package).unwrap_or_else(|error| {
            findings.push(not_done(context, &package, &error));
            json!({"path": package, "name": null, "version": null, "upstream": null, "layout": null})
        }));
    }
    if described.is_empty() && context.format != Format::Json {
        return Err(no_packages(&context.dir));
    }
    let table = Section::packages(&["path", "name", "version", "upstream", "layout"], &described);
    let (unread, all) = (findings.len(), described.len());
    let data = [("packages".to_owned(), described.into())].into_iter().collect();
    let outcome = Report { findings, sections: vec![table], data, ..Report::listing() }.print(context)?;
    if unread > 0 {
        bail!("could not read {unread} of {}", count(all, "package"));
    }
    Ok(outcome)
}
