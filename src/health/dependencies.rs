//! Health that depends on other objects: an object is no better than the worst that it needs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::{Health, Judged};
use crate::health::config::{HealthDependency, ObjectName};
use crate::k8s::ObjectRef;
use crate::util::error::problem;

/// Every name that `dependencies` use.
pub fn names(dependencies: &[HealthDependency]) -> BTreeSet<&ObjectName> {
    dependencies.iter().flat_map(|dependency| [&dependency.object].into_iter().chain(&dependency.depends_on)).collect()
}

/// Refuses a cycle among the names as they are written, which needs no objects.
pub fn check(dependencies: &[HealthDependency]) -> Result<()> {
    let mut needs: BTreeMap<&ObjectName, Vec<&ObjectName>> = BTreeMap::new();
    for dependency in dependencies {
        needs.entry(&dependency.object).or_default().extend(&dependency.depends_on);
    }
    in_order(&needs, ToString::to_string).map(drop)
}

/// Links the objects and passes ill health up. A name that no object has is added as Missing.
///
/// A name without a namespace means the one in `namespace`, the release's, if several objects have it.
pub fn roll_up(objects: &mut Vec<Judged>, dependencies: &[HealthDependency], namespace: Option<&str>) -> Result<()> {
    let mut places = BTreeMap::new();
    for name in names(dependencies) {
        places.insert(name, place_of(objects, name, namespace)?);
    }
    let mut needs: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for dependency in dependencies {
        needs
            .entry(places[&dependency.object])
            .or_default()
            .extend(dependency.depends_on.iter().map(|name| places[name]));
    }
    for place in in_order(&needs, |place| objects[*place].id.to_string())? {
        let mut needed = needs.remove(&place).unwrap_or_default();
        needed.sort_unstable();
        needed.dedup();
        let unhealthy = needed.iter().map(|place| &objects[*place]).filter(|needed| needed.is_unhealthy());
        let held = unhealthy.max_by_key(|needed| needed.verdict.health).map(|Judged { id, verdict, .. }| {
            // The dependent itself is neither absent nor paused.
            let health = match verdict.health {
                Health::Missing => Health::Degraded,
                Health::Suspended => Health::Progressing,
                health => health,
            };
            health.because(format!("depends on {id}, which is {}: {}", verdict.health, verdict.message))
        });
        let object = &mut objects[place];
        let is_worse = |held: &super::Assessment| {
            !object.has_signal || (held.health > object.verdict.health && object.verdict.health != Health::Missing)
        };
        if let Some(held) = held.filter(is_worse) {
            if object.is_unhealthy() {
                object.clues.push(format!("it is itself {}: {}", object.verdict.health, object.verdict.message));
            }
            (object.verdict, object.has_signal) = (held, true);
        }
        object.needs = needed;
    }
    Ok(())
}

pub fn is_named(id: &ObjectRef, name: &ObjectName) -> bool {
    id.name == name.name
        && name.kind.matches(&id.group, &id.kind)
        && (name.namespace.is_none() || id.namespace.is_none() || name.namespace == id.namespace)
}

fn place_of(objects: &mut Vec<Judged>, name: &ObjectName, namespace: Option<&str>) -> Result<usize> {
    let mut found: Vec<usize> = (0..objects.len()).filter(|place| is_named(&objects[*place].id, name)).collect();
    let is_at_home = |place: &usize| objects[*place].id.namespace.as_deref() == namespace;
    if found.iter().any(is_at_home) {
        found.retain(is_at_home);
    }
    match found.iter().max_by_key(|place| objects[**place].verdict.health) {
        Some(&worst) if found.iter().all(|place| objects[*place].id == objects[worst].id) => Ok(worst),
        Some(_) => bail!(problem(
            format!("in kptfile, `{name}` of `health.dependencies` fits {} objects", found.len()),
            "write it in full: Kind.group/namespace/name"
        )),
        None => {
            let (kind, group) = (name.kind.kind.clone(), name.kind.group.clone().unwrap_or_default());
            let id = ObjectRef { namespace: name.namespace.clone(), kind, name: name.name.clone(), group };
            objects.push(Judged::new(id, Health::Missing.because("kptfile names it, but there is no such object")));
            Ok(objects.len() - 1)
        }
    }
}

/// The nodes that need others, each after those that it needs.
fn in_order<T: Ord + Copy>(needs: &BTreeMap<T, Vec<T>>, show: impl Fn(&T) -> String) -> Result<Vec<T>> {
    let (mut order, mut done) = (Vec::new(), BTreeSet::new());
    for start in needs.keys() {
        let mut trail = vec![*start];
        while let Some(&node) = trail.last() {
            match needs[&node].iter().find(|next| needs.contains_key(next) && !done.contains(*next)) {
                Some(next) if trail.contains(next) => {
                    let cycle = trail.iter().skip_while(|earlier| *earlier != next).chain([next]).map(show);
                    bail!(problem(
                        format!(
                            "in kptfile, `health.dependencies` has a cycle: {}",
                            cycle.collect::<Vec<_>>().join(" -> ")
                        ),
                        "remove one of those dependencies"
                    ));
                }
                Some(next) => trail.push(*next),
                None => order.extend(trail.pop().filter(|node| done.insert(*node))),
            }
        }
    }
    Ok(order)
}
