//! What stays in memory of a rendered package: its names, and where in the spool the rest lies.

use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use super::spool::{Spool, StoredChart, StoredObject};
use super::surroundings::{self, Reach};
use crate::checks::umbrella::Inventory;
use crate::kube::Object;
use crate::package::Kptfile;
use crate::package::target::Target;
use crate::report::Finding;

pub struct Shelf {
    pub inventory: Inventory,
    pub chart: StoredChart,
    /// Where the chart came from, as findings show it.
    pub path: PathBuf,
    pub kptfile: Option<Kptfile>,
    pub objects: Vec<StoredObject>,
    /// The objects that other packages may need.
    pub offers: Vec<Offer>,
    /// The certificates of a second render, if the first had any.
    pub rendered_again: Option<Vec<StoredObject>>,
    /// The findings that are already known.
    pub findings: Vec<Finding>,
}

pub struct Offer {
    pub reach: Reach,
    pub object: StoredObject,
    /// Its template, as findings show it.
    pub file: String,
}

impl Shelf {
    pub fn new(spool: &Spool, target: Target, objects: &[Object], again: Option<&[Object]>) -> Result<Self> {
        let put = |objects: &[Object]| objects.par_iter().map(|it| spool.put_object(it)).collect::<Result<Vec<_>>>();
        let (stored, namespace) = (put(objects)?, &target.options.namespace);
        let installed = surroundings::as_installed(objects, &target, namespace);
        let offer = |(object, stored): (&Object, &StoredObject)| {
            Some(Offer { reach: Reach::of(object)?, object: *stored, file: object.origin.file.clone() })
        };
        Ok(Self {
            inventory: Inventory::new(&target.chart, namespace, &installed),
            chart: spool.put_chart(&target.chart)?,
            offers: installed.iter().zip(&stored).filter_map(offer).collect(),
            objects: stored,
            rendered_again: again.map(put).transpose()?,
            findings: Vec::new(),
            path: target.path,
            kptfile: target.package.map(|package| package.kptfile),
        })
    }
}
