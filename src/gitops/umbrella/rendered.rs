//! What stays in memory of a rendered package: its names, and where in the store the rest lies.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use super::render::Deployed;
use super::store::{DiskStore, StoredChart, StoredObject};
use super::surroundings::{self, Reach};
use crate::checks::umbrella::Inventory;
use crate::gitops::declared::Values;
use crate::k8s::{Object, images};
use crate::package::settings::Settings;
use crate::report::Finding;

pub struct RenderedPackage {
    pub inventory: Inventory,
    pub chart: StoredChart,
    /// Where the chart came from, as findings show it.
    pub path: PathBuf,
    pub has_kptfile: bool,
    pub settings: Settings,
    pub values: Values,
    pub images: BTreeSet<String>,
    pub objects: Vec<StoredObject>,
    /// The objects that other packages may need.
    pub shared: Vec<SharedObject>,
    /// The certificates of a second render, if the first had any.
    pub rendered_again: Option<Vec<StoredObject>>,
    /// The findings that are already known.
    pub findings: Vec<Finding>,
}

pub struct SharedObject {
    pub reach: Reach,
    pub object: StoredObject,
    pub namespace: Option<String>,
    /// Its template, as findings show it.
    pub file: String,
}

impl RenderedPackage {
    pub fn new(store: &DiskStore, deployed: Deployed, again: Option<&[Object]>) -> Result<Self> {
        let Deployed { target, values, settings, objects, .. } = deployed;
        let put = |objects: &[Object]| objects.par_iter().map(|it| store.put_object(it)).collect::<Result<Vec<_>>>();
        let stored = put(&objects)?;
        let installed = surroundings::as_installed(&objects, &target);
        let shared = |(object, stored): (&Object, &StoredObject)| {
            Some(SharedObject {
                reach: Reach::of(object)?,
                object: stored.clone(),
                namespace: object.namespace().map(str::to_owned),
                file: object.origin.file.clone(),
            })
        };
        Ok(Self {
            inventory: Inventory::new(&target.chart, &installed),
            chart: store.put_chart(&target.chart)?,
            shared: installed.iter().zip(&stored).filter_map(shared).collect(),
            objects: stored,
            values,
            images: images::references(&objects),
            rendered_again: again.map(put).transpose()?,
            findings: Vec::new(),
            path: target.path,
            has_kptfile: target.package.is_some(),
            settings,
        })
    }
}
