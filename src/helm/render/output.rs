//! Reads what `helm template` prints.

use anyhow::Result;
use rayon::prelude::*;

use crate::helm::chart::split_at_chart;
use crate::k8s::{Object, Origin, Place, saved};
use crate::util::error::problem;
use crate::yaml::{self, Copied, Document};

const SOURCE: &str = "# Source: ";

/// What Helm printed.
#[derive(Default)]
pub struct Rendered {
    pub objects: Vec<Object>,
    /// The files of `crds/` that are not YAML, which Helm prints unread, each with its fault.
    pub unreadable: Vec<(String, anyhow::Error)>,
}

impl Rendered {
    pub fn all_readable(self) -> Result<Vec<Object>> {
        self.unreadable.into_iter().next().map_or(Ok(self.objects), |(_, error)| Err(error))
    }
}

/// `file` is the stream's name if a user gave it. It may then hold plain documents too, and paths keep their chart.
pub fn read(stream: &str, file: Option<&str>) -> Result<Rendered> {
    let mut documents = Vec::new();
    // Helm names a `crds/` file only before its first document, and prints the file as it is.
    let mut source: Option<(&str, Place, usize)> = None;
    for mut document in yaml::split(stream) {
        if let Some(named) = document.text.strip_prefix(SOURCE) {
            let (path, text) = named.split_once('\n').unwrap_or((named, ""));
            let within = path.split_once('/').map_or(path, |(_chart, within)| within);
            let place = if split_at_chart(within).1.starts_with("crds/") { Place::CrdsFolder } else { Place::Template };
            document = Document { text, line: document.line + 1 };
            source = Some((if file.is_some() { path } else { within }.trim_end(), place, document.line));
        } else if file.is_some() {
            source.take_if(|(_, place, _)| *place == Place::Template);
        }
        let (name, place, first_line) = source.unwrap_or((file.unwrap_or_default(), Place::Plain, 1));
        let line = document.line - first_line + 1;
        let origin = Origin { file: name.to_owned(), line: (place != Place::Template).then_some(line), place };
        documents.push((if file.is_some() { document } else { Document { line, ..document } }, origin));
    }
    let copied = Copied::default();
    let parse = |(document, origin): &(Document<'_>, Origin)| match origin.place {
        Place::Plain if file.is_some() => saved::objects(*document, origin, &copied),
        _ => Object::parse_in_stream(*document, origin, &copied),
    };
    let parsed: Vec<_> = documents.par_iter().map(parse).collect();
    let mut rendered = Rendered::default();
    for ((document, origin), parsed) in documents.into_iter().zip(parsed) {
        match parsed {
            _ if origin.place == Place::CrdsFolder && document.text.contains('\0') => {
                let cause = format!("cannot read {}: it is not UTF-8 text", origin.file);
                rendered.unreadable.push((origin.file, problem(cause, "save the file as UTF-8")));
            }
            Ok(objects) => rendered.objects.extend(objects),
            Err(error) if origin.place == Place::CrdsFolder => rendered.unreadable.push((origin.file, error)),
            Err(error) => return Err(error),
        }
    }
    Ok(rendered)
}

pub fn failure(chart: &str, stderr: &str) -> anyhow::Error {
    let cause = stderr.split_once("Error: ").map_or(stderr, |(_, cause)| cause);
    let cause = cause.replace("Use --debug flag to render out invalid YAML", "");
    let help = if cause.contains("missing in charts/ directory") {
        "vendor the dependency: `crdpack sync` does so in a package, `helm dependency build` elsewhere"
    } else if cause.contains("Run `crdpack sync`") {
        "run that in the package's folder, and commit the archive that it writes"
    } else if cause.starts_with("validation: ") {
        "correct that in the chart's Chart.yaml"
    } else if cause.to_lowercase().contains("additional propert") {
        "the chart's schema has no such value: correct its spelling, or remove it"
    } else if cause.contains("kubeVersion") {
        "choose a version that the chart supports, with --kube-version or `kubeVersion` in kptfile"
    } else if ["api version", "apiversion", "capabilities"].iter().any(|words| cause.to_lowercase().contains(words)) {
        "if the chart needs an API that the cluster has, name it with --api-versions, or `apiVersions` in kptfile"
    } else if cause.contains("release name") {
        "choose another release name, with --name or `release.name` in kptfile"
    } else {
        "give any value that the chart requires with --set or -f; otherwise correct the template that Helm names"
    };
    problem(format!("Helm cannot render {chart}: {}", cause.trim()), help)
}
