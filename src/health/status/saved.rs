//! Judges saved objects. Each is parsed, judged and dropped, so that memory goes by the file's size.

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::StatusOptions;
use super::cut::SavedList;
use crate::crd::{self, Crd};
use crate::health::{Judge, Judged, dependencies};
use crate::k8s::{Object, Origin, Place, saved};
use crate::package::Kptfile;
use crate::package::PackageFile;
use crate::package::definitions::{Definitions, config_of, holds_chart};
use crate::release::manifests::{read_input, saved_documents};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text;
use crate::yaml::{Copied, Document};

pub fn judge(context: &Context, options: &StatusOptions) -> Result<Vec<Judged>> {
    let kptfile = Kptfile::find(&context.dir)?;
    let Definitions { objects: defined, config } = if options.chart.is_some() || holds_chart(&context.dir) {
        Definitions::load(context, options.chart.as_deref(), &options.render)?
    } else {
        Definitions { objects: Vec::new(), config: config_of(kptfile.as_ref())? }
    };
    let mut judge = Judge::new(&config);
    Crd::among(&defined).for_each(|crd| judge.learn(crd));
    drop(defined);

    let files = options.objects.iter().map(|file| read_input(context, file)).collect::<Result<Vec<_>>>()?;
    let streams = files.iter().map(|(name, text)| Stream::new(name, text)).collect::<Result<Vec<_>>>()?;

    // A CRD may come after its custom resources, and the saved one is what the cluster had.
    for stream in &streams {
        let crds = stream.map(crd::KIND, |object| Crd::new(&object).is_some().then_some(object))?;
        Crd::among(crds.iter().flatten()).for_each(|crd| judge.learn(crd));
    }
    let mut judged = Vec::new();
    for stream in &streams {
        judged.extend(stream.map("", |object| judge.judge(&object))?);
    }
    if judged.is_empty() {
        let names = text::some_of(files.iter().map(|(name, _)| name), 3);
        bail!(problem(
            format!("there are no objects in {names}, so nothing is known to be healthy"),
            saved::HOW_TO_SAVE
        ));
    }
    let namespace = options.render.namespace.as_deref().or_else(|| kptfile.as_ref()?.release.namespace.as_deref());
    dependencies::roll_up(&mut judged, &config.dependencies, namespace)?;
    Ok(judged)
}

/// A file, cut into documents and those into items.
struct Stream<'a> {
    origin: Origin,
    documents: Vec<(Document<'a>, Option<SavedList<'a>>)>,
}

impl<'a> Stream<'a> {
    fn new(file: &str, text: &'a str) -> Result<Self> {
        let copied = Copied::default();
        let documents = saved_documents(file, text)?.into_par_iter();
        Ok(Self {
            origin: Origin { file: file.to_owned(), line: None, place: Place::Plain },
            documents: documents.map(|document| (document, SavedList::cut(document.text, &copied))).collect(),
        })
    }

    /// What `work` makes of each object, in order. Those whose text lacks `mention` may be passed over.
    fn map<T: Send>(&self, mention: &str, work: impl Fn(Object) -> T + Sync) -> Result<Vec<T>> {
        // A List that cannot be read piecemeal is read again, and must not count twice against the limit.
        let (in_items, in_documents) = (Copied::default(), Copied::default());
        let piecemeal = |list: &SavedList<'_>| -> Option<Vec<T>> {
            let items = list.items.par_iter().filter(|item| item.contains(mention));
            items.map(|item| Some(work(Object::new(list.parse(item, &in_items)?, self.origin.clone())))).collect()
        };
        let documents = self.documents.par_iter().filter(|(document, _)| document.text.contains(mention));
        let results: Vec<Result<Vec<T>>> = documents
            .map(|(document, list)| match list.as_ref().and_then(piecemeal) {
                Some(results) => Ok(results),
                None => {
                    Ok(saved::whole_objects(*document, &self.origin, &in_documents)?.into_iter().map(&work).collect())
                }
            })
            .collect();
        Ok(results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}
