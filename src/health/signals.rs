//! Finds the signals in the shape of a status, and lets `kptfile` amend them.

use serde_json::Value;

use super::Health;
use super::conditions::Conditions;
use super::fields::{FieldMeaning, StatusField};
use super::rule::{Path, Scope, Words, path};
use super::shape::{Column, StatusShape, Type};
use super::vocabulary::Row;
use super::words;
use crate::crd::Crd;
use crate::health::config::KindOverride;
use crate::k8s::Lookup;

#[derive(Debug, Clone, Default)]
pub struct Signals {
    pub conditions: Vec<Conditions>,
    pub fields: Vec<StatusField>,
    /// Whether the status is a diagnostic that a working object may well be without.
    pub optional: bool,
    /// Whether the status may hold more than is known of it.
    pub open: bool,
}

impl Signals {
    /// Argo CD and Flux keep one check for a kind, so it has to suit every version.
    pub fn of_crd(crd: Crd<'_>) -> Self {
        let mut versions: Vec<&Value> = crd.versions().iter().filter(|version| version["served"] != false).collect();
        versions.sort_by_key(|version| version["storage"] != true);
        let schemas = versions.iter().map(|version| &version["schema"]).chain([&crd.object().spec()["validation"]]);
        let schemas: Vec<&Value> = schemas.filter_map(|schema| schema.get("openAPIV3Schema")).collect();

        let mut shapes =
            schemas.iter().filter_map(|schema| schema["properties"].get("status")).map(StatusShape::of_schema);
        let mut status = shapes.next().unwrap_or_else(|| {
            let keeps_all = schemas.iter().all(|schema| schema["x-kubernetes-preserve-unknown-fields"] == true);
            let has_status = |owner: &&Value| owner["subresources"].get("status").is_some();
            let is_written = versions.iter().chain([&crd.object().spec()]).any(has_status);
            StatusShape { open: keeps_all && is_written, ..StatusShape::default() }
        });
        shapes.for_each(|shape| status.merge(shape));

        let owners = versions.iter().copied().take(1).chain([crd.object().spec()]);
        let columns = owners.flat_map(|owner| owner["additionalPrinterColumns"].items());
        let columns: Vec<Column<'_>> = columns.filter_map(Column::parse).collect();
        columns.iter().for_each(|column| status.declare(&column.path, column.of));

        let is_switch = |name: &str| {
            schemas.iter().any(|schema| schema.at(&["properties", "spec", "properties", name, "type"]) == "boolean")
        };
        Self { open: status.open, ..Self::find(&status, &columns, is_switch) }
    }

    /// The conventions, for an object whose CRD is not at hand or does not describe its status.
    pub fn of_object(object: &Value) -> Self {
        let is_switch = |name: &str| object["spec"][name].is_boolean();
        Self { open: true, optional: false, ..Self::find(&StatusShape::of_value(&object["status"]), &[], is_switch) }
    }

    fn find(status: &StatusShape, columns: &[Column<'_>], is_switch: impl Fn(&str) -> bool) -> Self {
        // Istio's analyser and Prometheus's bindings write a status only when a feature is turned on.
        let is_diagnostic = ["validationMessages", "bindings"].iter().any(|name| status.field(name).is_some());
        let mut signals = Self { optional: is_diagnostic && columns.is_empty(), ..Self::default() };
        signals.search(status, &Scope::new(), &path(&["status"]), columns);

        for (name, inner) in &status.fields {
            let place = path(&["status", name]);
            let is_shown = columns.iter().any(|column| column.path.len() > 1 && column.path[0] == name);
            let is_summary = name == "conditionStatus" || Row::PhaseField.has(name);
            match inner.of {
                Type::List if Row::Accounts.has(name) => signals.search(inner, &vec![place], &[], &[]),
                Type::List if name == "validationMessages" => {
                    let role = FieldMeaning::Values {
                        phases: vec![(Health::Degraded, Words::of(["ERROR"]))],
                        flags: vec![],
                        reads_parts: false,
                    };
                    signals.fields.push(StatusField { scope: vec![place], path: path(&["level"]), role, detail: None });
                }
                Type::Map if is_shown || is_summary => signals.search(inner, &Scope::new(), &place, columns),
                _ if words::is_not_current(name) => {}
                Type::List if name != "conditions" => signals.search_part(inner, &vec![place], &[]),
                Type::Map => signals.search_part(inner, &Scope::new(), &place),
                _ => {}
            }
        }
        if status.fields.keys().any(|name| Row::FinishTime.has(name)) {
            signals.fields.iter_mut().for_each(|field| field.role.await_completion());
        }
        let counts = [(Row::ReplicaCount, "replicas"), (Row::NodeCount, "expectedNodes")];
        for (count, wanted) in counts.iter().flat_map(|(row, wanted)| row.words().iter().map(|count| (*count, *wanted)))
        {
            if [count, wanted].iter().all(|name| status.field(name).is_some_and(|field| field.of == Type::Number)) {
                let role = FieldMeaning::Count(path(&["status", wanted]));
                signals.fields.push(StatusField {
                    scope: Scope::new(),
                    path: path(&["status", count]),
                    role,
                    detail: None,
                });
            }
        }

        for name in Row::SuspendSwitch.words().iter().filter(|name| is_switch(name)) {
            let role = FieldMeaning::flag(Health::Suspended, None);
            signals.fields.push(StatusField { scope: Scope::new(), path: path(&["spec", name]), role, detail: None });
        }
        signals
    }

    /// Looks at the fields of one map, which is at `place` within `scope`.
    fn search(&mut self, map: &StatusShape, scope: &Scope, place: &[String], columns: &[Column<'_>]) {
        let beside = |name: &str| -> Path { place.iter().cloned().chain([name.to_owned()]).collect() };
        let detail =
            Row::DetailField.words().iter().find(|name| map.field(name).is_some_and(|field| field.of == Type::Text));
        for (name, shape) in &map.fields {
            let path = beside(name);
            let showing = || columns.iter().filter(|column| path[1..] == column.path[..]);
            let mut shown: Vec<&str> = showing().filter_map(|column| column.condition).collect();
            // A Crossplane resource is Synced as soon as it has been asked for, long before it is there.
            shown.extend((name == "conditions" && map.field("atProvider").is_some()).then_some("Ready"));
            shown.sort_unstable();
            shown.dedup();
            if shape.of == Type::List && (name == "conditions" || !shown.is_empty()) {
                self.conditions.push(Conditions::infer([scope.clone(), vec![path]].concat(), shape, &shown));
            } else if let Some(role) = FieldMeaning::infer(
                name,
                shape,
                showing().any(|column| Row::SummaryTitle.has_in_any_case(column.title)),
            ) {
                self.fields.push(StatusField {
                    scope: scope.clone(),
                    path,
                    role,
                    detail: detail.map(|name| beside(name)),
                });
            }
        }
    }

    /// Looks at a part of the object, whose failure is the object's but whose success is not.
    fn search_part(&mut self, map: &StatusShape, scope: &Scope, place: &[String]) {
        for (name, shape) in map.fields.iter().filter(|(name, _)| !words::is_not_current(name)) {
            let path = [place, std::slice::from_ref(name)].concat();
            if shape.of == Type::List && name == "conditions" {
                self.conditions.push(Conditions::infer([scope.clone(), vec![path]].concat(), shape, &[]).of_part());
            } else if shape.of == Type::Text && words::is_partial_phase_field(name) {
                let role = FieldMeaning::of_part(name, &shape.values);
                self.fields.push(StatusField { scope: scope.clone(), path, role, detail: None });
            }
        }
    }

    pub fn amend(&mut self, wanted: &KindOverride) {
        if !wanted.infer {
            *self = Self::default();
        }
        let is_ignored = |dotted: &str| {
            let covers = |ignored: &String| {
                dotted.strip_prefix(ignored).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            wanted.ignore.iter().any(covers)
        };
        self.conditions.retain(|list| !is_ignored(&list.scope.concat().join(".")));
        self.fields.retain(|field| !is_ignored(&field.dotted()));

        if let Some(conditions) = &wanted.conditions {
            if self.conditions.iter().all(|list| list.of_part) {
                let scope = vec![path(&["status", "conditions"])];
                let unknown = StatusShape::default();
                self.conditions.push(if wanted.infer {
                    Conditions::infer(scope, &unknown, &[])
                } else {
                    Conditions::blank(scope)
                });
            }
            self.conditions.iter_mut().filter(|list| !list.of_part).for_each(|list| list.amend(conditions));
            self.optional &= conditions.ready.is_empty();
        }
        for (dotted, values) in &wanted.fields {
            let role = FieldMeaning::of_override(values);
            match self.fields.iter_mut().find(|field| field.dotted() == *dotted) {
                Some(known) => known.role = role,
                None => self.fields.push(StatusField { scope: Scope::new(), path: split(dotted), role, detail: None }),
            }
            self.optional &= values.healthy.is_empty();
        }
    }
}

fn split(dotted: &str) -> Path {
    dotted.split('.').map(str::to_owned).collect()
}
