//! The release archive, the plugin, the schema and the hooks.

use serde_json::json;

use super::{blocks, read, shell, shell_project};
use crate::packaging::sample_repository;
use crate::support::{Project, tools, yaml_documents};

#[test]
fn a_release_archive_is_a_plugin_for_every_helm() {
    let (helms, packer) = (need!(tools::helms()), Project::new());
    packer.exec(tools::repository().join(".ci/bundle"), &[env!("CARGO_BIN_EXE_crdpack"), "out"]).ok();
    shell(
        &packer,
        "tar -xzf out/crdpack-*.tar.gz && test -f crdpack/man/crdpack-sync.1 -a -f crdpack/completions/crdpack.zsh",
    )
    .ok();
    assert_eq!(packer.yaml("crdpack/plugin.yaml")["version"], env!("CARGO_PKG_VERSION"));
    for helm in helms.into_iter().chain(tools::program("helm317")) {
        let project = Project::new();
        project.exec(&helm, &["plugin", "install", packer.path("crdpack").to_str().unwrap()]).ok();
        project.exec(&helm, &["plugin", "list"]).ok().says("crdpack").never_says("failed");
        project.exec(&helm, &["crdpack", "init", "widget-operator", "--repo", &sample_repository(), "-n", "team"]).ok();
        assert_eq!(project.yaml("kptfile")["release"]["namespace"], "team");
        project.exec(&helm, &["crdpack", "package"]).ok();
        let plain = project.run(&["entry", "-n", "other"]).ok().says("other");
        assert_eq!(project.exec(&helm, &["crdpack", "entry", "-n", "other"]).ok().stdout, plain.stdout);
    }
}

#[test]
fn a_checkouts_install_hook_runs_in_every_helm() {
    for helm in need!(tools::helms()).into_iter().chain(tools::program("helm317")) {
        let project = need!(shell_project()).file("../source/plugin.yaml", read("plugin.yaml"));
        project.write("../source/.ci/install-plugin", read(".ci/install-plugin"));
        project.exec("chmod", &["+x", "../source/.ci/install-plugin"]).ok();
        project.exec(&helm, &["plugin", "install", "../source"]).ok();
        project.exec(&helm, &["crdpack", "schema"]).ok().says("upstream");
    }
}

#[test]
fn completions_and_the_man_page_know_the_commands() {
    let project = need!(shell_project());
    shell(&project, blocks(&read("docs/installing.md"), "sh")[0]).ok();
    let completed = shell(
        &project,
        "set +u; . crdpack.bash; COMP_WORDS=(crdpack pre) COMP_CWORD=1; _crdpack crdpack pre crdpack; echo $COMPREPLY",
    );
    assert_eq!(completed.ok().stdout, "preflight\n");
    assert!(project.read("man/crdpack-init.1").contains("layout"));
}

#[test]
fn the_schema_takes_our_kptfiles_and_no_misspelt_key() {
    let schema = Project::new().run(&["schema"]).ok().json();
    for path in ["kptfile", "examples/external-secrets/kptfile"] {
        let mut kptfile = yaml_documents(&read(path)).remove(0);
        assert!(jsonschema::is_valid(&schema, &kptfile), "{path}");
        kptfile["crds"]["locaton"] = json!("chart");
        assert!(!jsonschema::is_valid(&schema, &kptfile), "{path}");
    }
}

#[test]
fn the_hooks_and_the_pipeline_pass_a_sound_package_and_fail_a_drifted_one() {
    let project = need!(shell_project());
    project.run(&["init", "widget-operator", "--repo", &sample_repository()]).ok();
    let (hooks, pipeline) =
        (yaml_documents(&read(".pre-commit-hooks.yaml")), yaml_documents(&read("examples/ci/gitlab-ci.yaml")));
    let commands = [&hooks[0][0]["entry"], &hooks[0][1]["entry"], &pipeline[0]["package"]["script"][0]]
        .map(|command| command.as_str().unwrap());
    commands.iter().for_each(|command| drop(shell(&project, command).ok()));
    std::fs::remove_file(project.path("chart/crds/gadgets.example.com.yaml")).unwrap();
    commands.iter().for_each(|command| drop(shell(&project, command).exits(1)));
}

#[test]
fn a_packages_makefile_fetches_a_pinned_release() {
    let (project, server) = (need!(shell_project()), crate::support::server::Server::start());
    need!(tools::program("curl"));
    // The real binary is large, and the Makefile does not care what the archive holds.
    project.write(
        "../release/crdpack/bin/crdpack",
        format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_crdpack")),
    );
    let pack = "cd ../release; chmod +x crdpack/bin/*; tar -czf a.tar.gz crdpack; sha256sum a.tar.gz | cut -c-64; echo $(uname -s | tr A-Z a-z)-$(uname -m)";
    let packed = shell(&project, pack).ok().stdout;
    let (sha256, platform) = packed.trim().split_once('\n').unwrap();
    server.serve(
        &format!("/crdpack-{}-{platform}.tar.gz", env!("CARGO_PKG_VERSION")),
        std::fs::read(project.path("../release/a.tar.gz")).unwrap(),
    );
    project.run(&["init", "widget-operator", "--repo", &sample_repository(), "--version=0.2.0"]).ok();
    project.write("Makefile", read("examples/package/Makefile"));

    let make = |sha256: &str| {
        project.exec(
            "make",
            &["package", &format!("CRDPACK_RELEASES={}", server.url("")), &format!("SHA256_{platform}={sha256}")],
        )
    };
    make("").exits(2).says("set SHA256_");
    make(&"0".repeat(64)).exits(2).says("FAILED");
    assert!(!project.path("dist").exists());
    make(sha256).ok().says("widget-operator-0.2.0.tgz");
    make(sha256).ok();
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn help_lists_each_command_once_and_the_everyday_ones_first() {
    let help = Project::new().run(&["--help"]).ok().stdout;
    let commands =
        help.split("Options:").next().unwrap().lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut listed: Vec<&str> = commands.filter(|name| !name.is_empty()).collect();
    assert_eq!(listed[..2], ["init", "package"]);
    let reference = read("docs/reference.md");
    let rows = reference
        .split("All take")
        .next()
        .unwrap()
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split([' ', '`']).next());
    let mut documented: Vec<&str> = rows.collect();
    [&mut listed, &mut documented].into_iter().for_each(|names| names.sort_unstable());
    assert_eq!(listed, documented);
}
