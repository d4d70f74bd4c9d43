//! Flags that several commands share mean the same in each.

use crate::support::{Project, tools};

#[test]
fn a_command_that_prints_no_report_refuses_the_formats_that_it_lacks() {
    let project = Project::new();
    for (command, lacks, help) in [
        ("entry", "sarif junit markdown", "use --format text or --format json"),
        ("health --for flux", "sarif junit markdown", "use --format text or --format json"),
        ("status --print-role", "sarif junit markdown", "use --format text or --format json"),
        ("schema", "sarif junit markdown", "use --format text or --format json"),
        ("explain", "sarif junit", "or --format markdown"),
        ("completions bash", "json sarif junit markdown", "use --format text"),
        ("man", "json sarif junit markdown", "use --format text"),
    ] {
        for format in lacks.split(' ') {
            let args: Vec<&str> = command.split(' ').chain(["--format", format]).collect();
            let run = project.run(&args).exits(2).says(&format!("has no --format {format}")).says(help);
            assert_eq!(run.stdout, "");
        }
    }
    assert!(project.run(&["schema", "--format=json"]).ok().json()["properties"].is_object());
}

#[test]
fn extract_prints_the_format_asked_for() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    let chart = tools::repository().join("tests/repository/widget-operator-0.1.0.tgz");
    let extract = |format| project.run(&["extract", chart.to_str().unwrap(), "--out=out", "--format", format]).ok();
    let paths = extract("text").stdout;
    assert_eq!(
        extract("json").json(),
        serde_json::json!({"version": 1, "findings": [], "files": Vec::from_iter(paths.lines())})
    );
    assert_eq!(extract("sarif").json()["version"], "2.1.0");
    extract("junit").says("<testsuites");
    extract("markdown").says("\n- out/");
}

#[test]
fn an_umbrella_is_never_fetched_so_it_takes_no_repository_or_version() {
    let project = Project::new();
    for command in ["verify", "diff", "rehearse"] {
        for flag in ["--repo=https://charts.example.com", "--version=1.0.0"] {
            project.run(&[command, "platform", "--umbrella", flag]).exits(2).says("cannot be used with");
        }
    }
}

#[test]
fn a_timeout_is_seconds_or_has_a_unit() {
    let project = Project::new();
    for command in [&["apply"][..], &["status", "--wait"]] {
        let run = |time| project.run(&[command, &["absent.tgz", "--timeout", time]].concat()).exits(2);
        for time in ["300", "5m", "1h30m"] {
            run(time).says("absent.tgz").never_says("--timeout");
        }
        run("soon").says("write a time such as 90s");
    }
}
