//! `health.dependencies` in `kptfile`, on saved objects.

use serde_json::{Value, json};

use super::{KPTFILE, conditions, entry, list, object};
use crate::support::{Project, Run};

const CHAIN: &str =
    "[{object: Widget/a, dependsOn: [Widget/b]}, {object: Widget/b, dependsOn: [Widget.example.com/shop/c]}]";

fn named(name: &str, written: &str) -> Value {
    object("example.com/v1", "Widget", name, conditions(written))
}

fn status(dependencies: &str, objects: &[Value], format: &str) -> Run {
    let project = Project::new().file("kptfile", format!("{KPTFILE}health:\n  dependencies: {dependencies}\n"));
    project.file("saved.json", list(objects)).run(&["status", "--objects=saved.json", "--format", format])
}

#[test]
fn ill_health_passes_up_a_chain() {
    let chain = |last| [named("a", "Ready=True"), named("b", "Ready=False/Pending"), named("c", last)];
    let expected = "\
namespace shop
├─ Widget/a  Degraded: depends on Widget/b, which is Degraded: depends on Widget/c, which is Degraded: Stalled says so
│  └─ needs Widget/b  Degraded: depends on Widget/c, which is Degraded: Stalled says so
│       it is itself Progressing: Ready says so
│     └─ needs Widget/c  Degraded: Stalled says so
";
    status(CHAIN, &chain("Stalled=True"), "text").exits(1).says(expected);
    let report = status(CHAIN, &chain("Ready=True"), "json").exits(1).json();
    assert_eq!(entry(&report, "Widget/a")["health"], "Progressing");
    assert_eq!(entry(&report, "Widget/a")["dependsOn"], json!(["Widget/b"]));
    assert_eq!(entry(&report, "Widget/c")["health"], "Healthy");
    status(CHAIN, &["a", "b", "c"].map(|name| named(name, "Ready=True")), "text").ok();
}

#[test]
fn a_dependency_that_is_not_there_holds_its_dependents() {
    let report = status(CHAIN, &[named("a", "Ready=True"), named("b", "Ready=True")], "json").exits(1).json();
    assert_eq!(entry(&report, "Widget/c")["health"], "Missing");
    assert_eq!(entry(&report, "Widget/a")["health"], "Degraded");
}

#[test]
fn cycles_are_refused_however_they_are_spelt() {
    let objects = [named("a", "Ready=True"), named("b", "Ready=True")];
    for back in ["Widget/a", "Widget.example.com/shop/a"] {
        let cycle = format!("[{{object: Widget/a, dependsOn: [Widget/b]}}, {{object: Widget/b, dependsOn: [{back}]}}]");
        status(&cycle, &objects, "text").exits(2).says("Widget/a -> Widget/b -> Widget/a");
    }
    status("[{object: Widget/a, dependsOn: [Widget/a]}]", &objects, "text").exits(2).says("cycle");
}

#[test]
fn a_name_must_fit_one_object() {
    let objects = [
        named("a", "Ready=True"),
        named("b", "Ready=True"),
        object("other.io/v1", "Widget", "b", conditions("Ready=True")),
    ];
    status("[{object: Widget/a, dependsOn: [Widget/b]}]", &objects, "text").exits(2).says("fits 2 objects");
    status("[{object: Widget/a, dependsOn: [Widget.other.io/b]}]", &objects, "text").ok();
    status("[{object: Widget/a, dependsOn: [b]}]", &objects, "text").exits(2).says("is not `Kind/name`");
}
