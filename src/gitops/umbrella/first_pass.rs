//! The first pass of `verify`: each package rendered, and put aside.

use std::sync::OnceLock;

use anyhow::Result;

use super::VerifyRun;
use super::rendered::RenderedPackage;
use crate::checks::umbrella::{InstalledCrd, package_unverified};
use crate::checks::{may_change_by_itself, needs_second_render};
use crate::gitops::declared::{Dependencies, Obstacle};
use crate::helm::render::RenderOptions;
use crate::package::drift;
use crate::package::target::Target;
use crate::release::paths;
use crate::report::Finding;
use crate::util::threads::{cores, on_threads};

/// None for a package that the run is not about.
pub type PackageRender = Option<Result<RenderedPackage, Obstacle>>;

/// The renders, each made by the first thread that wants it.
struct Pass<'a> {
    run: &'a VerifyRun<'a>,
    graph: Dependencies,
    renders: Vec<OnceLock<PackageRender>>,
}

impl VerifyRun<'_> {
    pub(super) fn render_all(&self) -> Vec<PackageRender> {
        let graph = Dependencies::new(self.entries.iter().map(|entry| &entry.deployment));
        let pass = Pass { run: self, graph, renders: self.entries.iter().map(|_| OnceLock::new()).collect() };
        // One more than the cores, since each also waits for the network or for a dependency.
        on_threads(cores() + 1, &pass.graph.install_order(), |index| pass.render(*index).is_some());
        pass.renders.into_iter().map(|render| render.into_inner().flatten()).collect()
    }
}

impl Pass<'_> {
    fn render(&self, index: usize) -> &PackageRender {
        self.renders[index].get_or_init(|| self.run.entries[index].is_selected.then(|| self.render_and_store(index)))
    }

    fn render_and_store(&self, index: usize) -> Result<RenderedPackage, Obstacle> {
        let (run, entry) = (self.run, &self.run.entries[index]);
        let mut deployed = run.renderer.render(entry, || self.earlier_crds(index))?;
        let render_again = || run.renderer.objects(entry, &deployed);
        let mut again = needs_second_render(&deployed.target.chart, &deployed.values.merged, &deployed.objects)
            .then(render_again)
            .transpose()?;
        again.iter_mut().for_each(|again| again.retain(may_change_by_itself));
        let options = deployed.options();
        let mut findings = self.drift(&mut deployed.target, options).unwrap_or_else(|error| {
            vec![package_unverified::not_compared(&entry.package(None), &deployed.without_secrets(error))]
        });
        findings.extend(package_unverified::nested(&entry.package(None), &super::nested(&deployed.objects)));
        let rendered = RenderedPackage::new(&run.store, deployed, again.as_deref()).map_err(Obstacle::Unknown)?;
        Ok(RenderedPackage { findings, ..rendered })
    }

    fn drift(&self, target: &mut Target, with_values: RenderOptions) -> Result<Vec<Finding>> {
        // The umbrella's values may turn upstream's CRDs off, so they are given only to a chart that needs them.
        let mut report = drift::compare(self.run.context, target).flatten().or_else(|error| {
            target.options = with_values;
            if target.package.is_some() { Err(error) } else { drift::compare(self.run.context, target).flatten() }
        })?;
        if !target.path.is_dir() {
            paths::resolve(&mut report, &target.chart, &target.path, &[]);
        }
        Ok(report.findings)
    }

    fn earlier_crds(&self, index: usize) -> Vec<InstalledCrd> {
        let renders = self.graph.earlier_than(index).into_iter().flat_map(|other| self.render(other)).flatten();
        renders.flat_map(|rendered| rendered.inventory.crds.clone()).collect()
    }
}
