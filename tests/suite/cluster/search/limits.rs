//! The losses that no chart can prevent. docs/crd-lifecycle.md lists the same ones.

use serde_json::Value;

use super::charts::{Charts, Place, Shape, Source, definitions};
use super::data::{Item, fields_of, is_kept, namesake};
use super::steps::{Action, Deploy, Driver, Helm, Policy};
use super::world::Loss;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    /// Helm 4 applies `crds/` over the live CRDs before any template runs.
    Helm4InstallOverwrites,
    /// So does Flux, under server-side apply or `CreateReplace`. Without the former, the latter wipes a `caBundle`.
    FluxPolicyOverwrites,
    /// A rollback runs no template, and restores the schema of that revision.
    RollbackRestoresSchema,
    /// A rollback deletes a CRD that the revision lacks, unless the live one has `keep`.
    RollbackDeletesUnkept,
    /// Upstream's own chart has no keeper: it writes its schema, and drops a CRD that lacks `keep`.
    UpstreamChartHasNoKeeper,
    /// An uninstall deletes what upstream's templates rendered without `keep`, whatever the live CRD says.
    UninstallDeletesUpstreamTemplate,
}

impl Limit {
    const ALL: [Self; 6] = [
        Self::Helm4InstallOverwrites,
        Self::FluxPolicyOverwrites,
        Self::RollbackRestoresSchema,
        Self::RollbackDeletesUnkept,
        Self::UpstreamChartHasNoKeeper,
        Self::UninstallDeletesUpstreamTemplate,
    ];

    pub fn of(loss: &Loss, shape: Shape, charts: &Charts) -> Option<Self> {
        Self::ALL.into_iter().find(|limit| limit.covers(loss, shape, charts))
    }

    fn covers(self, loss: &Loss, shape: Shape, charts: &Charts) -> bool {
        let is_deleted = loss.item == Item::Object;
        let in_folder = |deploy: Deploy| charts.get(shape, deploy.source, deploy.version).crds_folder.clone();
        match (self, loss.step.action) {
            (Self::Helm4InstallOverwrites, Action::Deploy(deploy @ Deploy { by: Driver::Operator { .. }, .. })) => {
                loss.step.helm == Helm::V4 && loss.history.is_empty() && lack_the_field(&in_folder(deploy), loss)
            }
            (Self::FluxPolicyOverwrites, Action::Deploy(deploy)) if loss.by_flux_policy => {
                let replaces = deploy.by == Driver::Flux { crds: Policy::CreateReplace, server_side: false };
                lack_the_field(&in_folder(deploy), loss) || (replaces && loss.item == Item::CaBundle)
            }
            (Self::RollbackRestoresSchema, Action::Rollback { revisions }) => {
                lack_the_field(&loss.history.before_last(revisions).crds, loss)
            }
            (Self::RollbackDeletesUnkept, Action::Rollback { revisions }) => {
                let is_dropped = namesake(&loss.history.before_last(revisions).crds, &loss.crd).is_none();
                is_deleted && is_dropped && !is_kept(&loss.crd)
            }
            (Self::UpstreamChartHasNoKeeper, Action::Deploy(Deploy { source: Source::Upstream, version, .. })) => {
                (is_deleted && !is_kept(&loss.crd)) || lack_the_field(&definitions(version), loss)
            }
            (Self::UninstallDeletesUpstreamTemplate, Action::Uninstall) => {
                let (last, recipe) = (loss.history.before_last(0), shape.recipe());
                let is_upstreams =
                    recipe.place != Place::CrdsFolder && (last.source == Source::Upstream || !recipe.moves_crds);
                is_deleted && is_upstreams && namesake(&last.crds, &loss.crd).is_some_and(|crd| !is_kept(crd))
            }
            _ => false,
        }
    }
}

fn lack_the_field(crds: &[Value], loss: &Loss) -> bool {
    let Item::Field(field) = &loss.item else { return false };
    namesake(crds, &loss.crd).is_some_and(|crd| !fields_of(crd).contains(field.as_str()))
}
