//! Past each limit the refusal names it. Every run has a cap on memory and on processor time.

use std::os::unix::fs::{PermissionsExt, symlink};

use tar::EntryType;

use super::archives::{Archive, MIB};
use super::{CHART_YAML, CRDPACK, crd, package, project};
use crate::support::{Project, Run, tools};

fn capped(project: &Project, args: &[&str]) -> Run {
    let mut command = project.command("prlimit");
    // Each thread's stack counts, and a larger machine would start more.
    command.env("RAYON_NUM_THREADS", "2").arg(format!("--data={}", 512 * MIB)).args(["--cpu=20", CRDPACK]);
    Run::of(command.args(args))
}

fn capped_project() -> Option<Project> {
    tools::program("prlimit").and_then(|_| project())
}

fn extract(project: &Project, chart: &str) -> Run {
    capped(project, &["extract", chart, "--out", "out"])
}

#[track_caller]
fn assert_refused(project: &Project, archive: Archive, limit: &str) {
    project.write("chart.tgz", archive.finish());
    extract(project, "chart.tgz").exits(2).says(limit).says("help:");
}

fn demo() -> Archive {
    Archive::chart("demo", "")
}

fn with_big_files(archive: Archive, count: usize) -> Archive {
    (0..count).fold(archive, |archive, index| archive.filled(EntryType::Regular, &format!("c/{index}"), 5))
}

/// Anchors that each hold nine of the one before.
fn alias_bomb(levels: usize) -> String {
    let level = |level: usize| format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
    "a0: &a0 x\n".to_owned() + &(1..=levels).map(level).collect::<String>()
}

#[test]
fn archives_that_expand_too_far() {
    let project = need!(capped_project());
    assert_refused(&project, demo().filled(EntryType::Regular, "c/big", 2048), "Helm's limit for a file");
    assert_refused(&project, with_big_files(demo(), 21), "limit of 100 MiB");
    assert_refused(&project, demo().padding(0, 2048), "expands past the limit of 100 MiB");
    for kind in [EntryType::XHeader, EntryType::GNULongName, EntryType::GNULongLink] {
        let archive = demo().filled(kind, "c/record", 2048).file("c/a", "");
        assert_refused(&project, archive, "the header of an entry goes past the limit of 1 MiB");
    }
    assert_refused(&project, demo().file(&format!("c/{}a", "d/".repeat(600)), ""), "limit of 1024 bytes");
    let crowded = (0..50_000).fold(demo(), |archive, index| archive.file(&format!("c/{index}"), ""));
    assert_refused(&project, crowded, "limit of 50000 entries");

    let near = with_big_files(demo(), 2).file(&format!("c/{}a", "d/".repeat(500)), "").file("c/crds/a.yaml", crd("as"));
    project.write("chart.tgz", near.finish());
    extract(&project, "chart.tgz").ok().says("1 CRD");
}

#[test]
fn subcharts_count_together() {
    let project = need!(capped_project());
    let nest = |levels: usize, metadata: &str| {
        (0..levels).fold(demo(), |inner, _| Archive::chart("demo", metadata).file("c/charts/a.tgz", inner.finish()))
    };
    assert_refused(&project, nest(17, ""), "nest deeper than the limit of 16");

    let aliases: String = (0..9).map(|index| format!("- {{name: demo, version: 1.0.0, alias: a{index}}}\n")).collect();
    assert_refused(&project, nest(15, &format!("dependencies:\n{aliases}")), "the subcharts pass the limit of 2000");

    let large = with_big_files(demo(), 19).finish();
    let parent = (0..40).fold(demo(), |parent, index| parent.file(&format!("c/charts/{index}.tgz"), &large));
    assert_refused(&project, parent, "together expand past the limit of 200 MiB");

    project.write("chart.tgz", nest(16, "").finish());
    extract(&project, "chart.tgz").ok();
}

#[test]
fn links_cannot_multiply_a_folder() {
    let project = need!(capped_project()).file("c/Chart.yaml", CHART_YAML);
    for level in 0..8 {
        std::fs::create_dir_all(project.path(&format!("c/{level}"))).unwrap();
        for name in (0..20).filter(|_| level > 0) {
            symlink(format!("../{}", level - 1), project.path(&format!("c/{level}/{name}"))).unwrap();
        }
    }
    extract(&project, "c").exits(2).says("limit of 50000 entries");
}

#[test]
fn helmignore_patterns_do_not_backtrack() {
    let name = "a".repeat(200);
    let project = need!(capped_project())
        .file("c/Chart.yaml", CHART_YAML)
        .file(&format!("c/crds/{name}/{name}.yaml"), crd("as"))
        .file("c/.helmignore", format!("crds/{0}*b\n{0}*b\n", "*a".repeat(40)));
    extract(&project, "c").ok().says("1 CRD");
    project.write("c/.helmignore", "a\n".repeat(40_000));
    extract(&project, "c").exits(2).says(".helmignore is larger than the limit of 64 KiB");
}

#[test]
fn yaml_that_nests_or_repeats_too_much() {
    let project = need!(capped_project()).file("c/Chart.yaml", CHART_YAML);
    for (text, limit) in [
        (alias_bomb(12), "aliases expand past the limit of 32 MiB"),
        // Each document is within the limit by itself.
        (format!("---\n{}", alias_bomb(5)).repeat(2000), "aliases expand past the limit of 32 MiB"),
        (format!("a: {}{}", "[".repeat(100_000), "]".repeat(100_000)), "limit"),
        (format!("a:\n{}x", "- ".repeat(100_000)), "nests deeper than the limit of 200"),
    ] {
        project.write("bad.yaml", &text);
        capped(&project, &["verify", "c", "--existing", "bad.yaml"]).exits(2).says(limit).says("bad.yaml");
        capped(&project, &["extract", "c", "--out", "out", "-f", "bad.yaml"]).exits(2).says(limit).says("bad.yaml");
        project.write("package/kptfile", &text);
        capped(&project, &["-C", "package", "sync"]).exits(2).says(limit).says("kptfile");
    }
}

#[test]
fn files_that_are_far_too_large() {
    need!(tools::program("prlimit"));
    let project = need!(package("wrap"));
    let huge = |path: &str| std::fs::File::create(project.path(path)).unwrap().set_len(4 << 30).unwrap();
    huge("huge.yaml");
    for file in ["huge.yaml", "/dev/zero"] {
        capped(&project, &["verify", "-f", file]).exits(2).says(&format!("{file} is larger than the limit of 5 MiB"));
        capped(&project, &["verify", "--manifests", file]).exits(2).says("larger than the limit of 200 MiB");
    }
    for path in ["kptfile", "kptfile.lock", "chart/values.yaml"] {
        let sound = project.read(path);
        huge(path);
        for command in ["sync", "package", "verify"] {
            capped(&project, &[command]).exits(2).says("limit").says(path.trim_start_matches("chart/"));
        }
        project.write(path, sound);
    }
}

#[test]
fn a_helm_that_never_ends() {
    let mut project = need!(capped_project()).file("c/Chart.yaml", CHART_YAML).helm("./helm".as_ref());
    for (script, seconds, limit) in [
        ("exec sleep 600", "1", "ran past the limit of 1 second"),
        ("exec yes >&2", "1", "ran past the limit of 1 second"),
        // The child holds the pipes for as long as something reads them.
        ("while echo; do sleep 0.2; done &", "1", "ran past the limit of 1 second"),
        ("exec yes", "300", "printed more than the limit of 200 MiB"),
    ] {
        project = project.env("CRDPACK_HELM_TIMEOUT", seconds).file("helm", format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(project.path("helm"), PermissionsExt::from_mode(0o755)).unwrap();
        extract(&project, "c").exits(2).says(limit);
    }
}

#[test]
fn the_limit_on_aliases_is_for_a_whole_file_of_objects() {
    let project = need!(capped_project()).file("c/Chart.yaml", CHART_YAML);
    let object = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\n{}", alias_bomb(5));
    let item = format!("- {}\n", object.trim_end().replace('\n', "\n  "));
    let empty_list = format!("---\nkind: List\nitems:\n{}", alias_bomb(5));
    for text in [
        format!("---\n{object}").repeat(100),
        format!("---\n# Source: c/templates/a.yaml\n{object}").repeat(100),
        format!("kind: List\nitems:\n{}", item.repeat(100)),
        empty_list.repeat(100),
    ] {
        project.write("bad.yaml", text);
        for flags in [["verify", "--manifests"], ["status", "--objects"]] {
            capped(&project, &[flags[0], flags[1], "bad.yaml"])
                .exits(2)
                .says("aliases expand past the limit of 32 MiB");
        }
    }
    project.write("c/crds/bad.yaml", format!("---\n{object}").repeat(100));
    extract(&project, "c").exits(2).says("aliases expand past the limit of 32 MiB");
    project.write("good.yaml", &object);
    capped(&project, &["status", "--objects", "good.yaml"]).ok();
}

#[test]
fn standard_input_has_the_limit_of_a_file() {
    let project = need!(capped_project());
    for flags in [["verify", "--manifests"], ["status", "--objects"]] {
        let mut command = project.command("prlimit");
        command.env("RAYON_NUM_THREADS", "2").arg(format!("--data={}", 512 * MIB)).arg(CRDPACK).args(flags).arg("-");
        let run = Run::of(command.stdin(std::fs::File::open("/dev/zero").unwrap()));
        run.exits(2).says("standard input is larger than the limit of 200 MiB");
    }
}
