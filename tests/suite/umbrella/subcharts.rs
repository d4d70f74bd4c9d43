//! An umbrella whose packages are subcharts, through plain `verify`.

use super::fleet::{WIDGET, verdicts, widget_crd, write_chart};
use crate::support::{Project, tools};

const CHART: &str = "\
apiVersion: v2
name: suite
version: 1.0.0
dependencies:
  - {name: operator, version: 1.0.0, condition: operator.enabled}
  - {name: operator, version: 1.0.0, alias: again, condition: again.enabled}
  - {name: shop, version: 1.0.0}
";

#[test]
fn plain_verify_checks_across_subcharts() {
    need!(tools::program("helm"));
    let project = Project::new();
    write_chart(&project, "suite", "suite", &[("Chart.yaml", CHART), ("values.yaml", "again: {enabled: false}")]);
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.name | default \"settings\" }}\n";
    let files = [("templates/map.yaml", map), ("crds/w.yaml", &widget_crd())];
    write_chart(&project, "suite/charts/operator", "operator", &files);
    write_chart(&project, "suite/charts/shop", "shop", &[("templates/w.yaml", WIDGET)]);

    for (flag, duplicates, order, crds) in [
        ("--set=operator.enabled=true", &[][..], &[][..], 0),
        ("--set=again.enabled=true", &["- error"], &[], 1),
        ("--set=again.enabled=true,again.name=other", &[], &[], 1),
        ("--set=operator.enabled=false", &[], &["- warning"], 0),
    ] {
        let run = project.run(&["verify", "suite", "--format=json", flag]);
        assert_eq!(verdicts(&run, "package-duplicate"), duplicates, "{run}");
        assert_eq!(verdicts(&run, "package-order"), order, "{run}");
        assert_eq!(run.findings("crd-duplicate").len(), crds, "{run}");
    }
    project.run(&["verify", "suite", "--umbrella", "--set=again.enabled=true"]).exits(1).says("package-duplicate");
}

#[test]
fn a_subchart_that_wraps_a_chart_of_its_own_name_is_no_duplicate() {
    need!(tools::program("helm"));
    let project = Project::new();
    let map = ("templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n");
    write_chart(&project, "app", "app", &[]);
    write_chart(&project, "app/charts/redis", "redis", &[]);
    write_chart(&project, "app/charts/redis/charts/redis", "redis", &[map]);
    project.run(&["verify", "app"]).ok().never_says("package-duplicate");

    write_chart(&project, "app/charts/shop", "shop", &[]);
    write_chart(&project, "app/charts/shop/charts/redis", "redis", &[map]);
    assert_eq!(verdicts(&project.run(&["verify", "app", "--format=json"]), "package-duplicate"), ["- error"]);
}
