//! The real Big Bang umbrella, with its real External Secrets package. It names real hosts, so every run is offline.

use super::fleet::{row, verdicts, write_chart};
use crate::support::corpus::Corpus;
use crate::support::git::GitRepo;
use crate::support::{Project, Run, tools};

const BUILT_IN: &str = "--set=addons.externalSecrets.enabled=true";
const LOCAL: &str = "--package=external-secrets=package";
const ONLY: &str = "--only=external-secrets";

fn project() -> Option<Project> {
    let (corpus, project) =
        (Corpus::with(&["trees/bigbang-umbrella.", "trees/bigbang-external-secrets-1.3.1"])?, Project::new());
    tools::program("helm").and(tools::program("kubectl"))?;
    corpus.unpack("trees/bigbang-umbrella", &project.path("umbrella"));
    corpus.unpack("trees/bigbang-external-secrets-1.3.1-bb.1", &project.path("package"));
    Some(project)
}

fn verify(project: &Project, flags: &[&str]) -> Run {
    project.run(&[&["verify", "umbrella/chart", "--umbrella", "--offline", "--format=json"], flags].concat())
}

#[test]
fn the_built_in_package_has_drifted_crds_that_flux_never_upgrades() {
    let project = need!(project());
    let replace = "addons.externalSecrets.flux.upgrade.crds=CreateReplace";
    let run = verify(&project, &[BUILT_IN, LOCAL]).exits(1).says(&format!("--set {replace}"));
    assert!(verdicts(&run, "crd-drift").contains(&"external-secrets error".to_owned()), "{run}");
    assert_eq!(verdicts(&run, "crd-no-upgrade-path"), ["external-secrets warning"]);
    assert_eq!(row(&run, "external-secrets")["release"], "external-secrets-external-secrets");
    assert_eq!(row(&run, "istiod")["result"], "not verified");
    assert_eq!([run.findings("package-duplicate"), run.findings("package-order")].concat().len(), 0, "{run}");

    let run = verify(&project, &[BUILT_IN, LOCAL, ONLY, "--set", replace]).exits(1);
    assert!(run.findings("crd-no-upgrade-path").is_empty() && !run.findings("crd-drift").is_empty(), "{run}");
}

#[test]
fn enabling_it_under_packages_as_well_is_reported() {
    let project = need!(project());
    project.write("entry.yaml", project.run(&["entry", "package"]).ok().says("replace `repo`").stdout);
    let run = verify(&project, &[BUILT_IN, LOCAL, ONLY, "--values=entry.yaml"]).exits(1);
    assert_eq!(run.findings("package-duplicate").len(), 1, "{run}");
    assert_eq!(run.findings("crd-duplicate").len(), 1, "{run}");
    assert_eq!(row(&run, "bigbang/external-secrets")["release"], "external-secrets-external-secrets");
    assert_eq!(row(&run, "external-secrets/external-secrets")["release"], "external-secrets");
    assert_eq!(verdicts(&run, "crd-no-upgrade-path"), ["bigbang/external-secrets warning"]);
}

#[test]
fn the_printed_entry_yields_a_helm_release_that_verifies() {
    let project = need!(project());
    for command in [&["init"][..], &["sync"]] {
        project.run(&[&["-C", "package", "--offline"], command].concat()).ok();
    }
    let version = project.yaml("package/chart/Chart.yaml")["version"].take();
    let repo = GitRepo::init(&project, "package");
    repo.release(version.as_str().unwrap());
    repo.git(&["config", "remote.origin.url", &repo.url()]);
    project.write("entry.yaml", project.run(&["entry", "package"]).ok().stdout);
    let run = verify(&project, &[ONLY, "--values=entry.yaml"]).ok();
    let row = row(&run, "external-secrets");
    assert_eq!([&row["release"], &row["result"]], ["external-secrets", "passed"], "{run}");
    assert!(run.findings("crd-no-upgrade-path").is_empty() && run.findings("values-ignored").is_empty(), "{run}");
}

#[test]
fn the_entry_for_a_helm_repository_verifies_too() {
    let project = need!(project());
    write_chart(&project, "shop", "shop", &[]);
    project.exec("helm", &["package", "shop", "--destination=repository"]).ok();
    project.exec("helm", &["repo", "index", "repository"]).ok();
    let url = format!("file://{}", project.path("repository").display());
    project
        .write("site.yaml", format!("helmRepositories: [{{name: site, repository: '{url}', existingSecret: login}}]"));
    project.write("entry.yaml", project.run(&["entry", "shop", "--helm-repo=site"]).ok().stdout);
    let run = verify(&project, &["--only=shop", "--values=site.yaml", "--values=entry.yaml", "--strict"]).ok();
    assert_eq!(row(&run, "shop")["result"], "passed");
}

#[test]
fn two_releases_differ_by_kyvernos_changes_and_by_packages_that_are_not_verified() {
    let corpus =
        need!(Corpus::with(&["trees/bigbang-umbrella-3.1", "trees/bigbang-kyverno-3.6", "trees/bigbang-kyverno-3.7"]));
    need!(tools::program("helm").and(tools::program("kubectl")));
    let project = Project::new();
    let mirror =
        format!("https://repo1.dso.mil/big-bang/product/packages=file://{}", project.path("../mirror").display());
    let project = project.env("CRDPACK_MIRRORS", mirror);
    let kyverno = GitRepo::init(&project, "../mirror/kyverno.git");
    for (umbrella, package) in [("3.17.0", "3.6.2-bb.1"), ("3.18.0", "3.7.0-bb.1")] {
        corpus.unpack(&format!("trees/bigbang-umbrella-{umbrella}"), &project.path(umbrella));
        kyverno.clear();
        corpus.unpack(&format!("trees/bigbang-kyverno-{package}"), &kyverno.path);
        kyverno.release(package);
    }
    let run = project.run(&["diff", "3.17.0", "3.18.0", "--umbrella", "--offline", "--format=json"]).exits(1);
    let (report, kyverno) = (run.json(), row(&run, "kyverno"));
    assert_eq!([&kyverno["old"], &kyverno["new"], &kyverno["result"]], ["3.6.2-bb.1", "3.7.0-bb.1", "breaking"]);
    assert!(report["images_to_mirror"].to_string().contains("kyverno:v1.17"), "{}", report["images_to_mirror"]);
    let objects = report["objects"].as_array().unwrap();
    let added = objects.iter().filter(|it| it["package"] == "kyverno" && it["change"] == "added");
    let new_kinds = ["generating", "mutating"]
        .map(|kind| format!("CustomResourceDefinition/namespaced{kind}policies.policies.kyverno.io"));
    assert_eq!(Vec::from_iter(added.map(|it| it["object"].as_str().unwrap())), new_kinds);
    let source = objects.iter().find(|it| it["object"] == "GitRepository/alloy").unwrap();
    assert!(
        source["diff"].as_str().unwrap().contains(" metadata:\n"),
        "a line of a Secret's values hides it: {source}"
    );
    let moved =
        report["packages"].as_array().unwrap().iter().filter(|it| it["change"] == "moved" && it["name"] != "kyverno");
    let results: Vec<_> = moved.map(|it| &it["result"]).collect();
    assert!(results.len() > 5 && results.iter().all(|it| *it == "not verified"), "{}", report["packages"]);
}

#[test]
fn init_takes_the_release_from_it_and_a_profile_its_values() {
    let project = need!(project());
    let run = |command: &[&str]| project.run(&[&["-C", "package", "--offline"], command].concat());
    run(&["init", "--umbrella=../umbrella"]).ok().never_says("guess");
    let release = project.yaml("package/kptfile")["release"].take();
    assert_eq!([&release["name"], &release["namespace"]], ["external-secrets-external-secrets", "external-secrets"]);
    run(&["sync"]).ok();
    let profile = "profiles: {big-bang: {umbrella: {chart: ../umbrella, valuesFiles: [tests/test-values.yaml]}}}\n";
    project.write("package/kptfile", project.read("package/kptfile") + profile);
    let verified = run(&["verify", "--profile=big-bang", "--verbose"]).says("Rendering external-secrets (");
    assert_ne!(verified.code, Some(2), "{verified}");
}
