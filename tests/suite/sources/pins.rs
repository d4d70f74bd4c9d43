//! What the index and the lock promise is checked, and a mismatch says what changed.

use super::*;
use crate::support::corpus::Corpus;

#[test]
fn a_new_upload_stops_sync_until_it_is_accepted() {
    let (project, first) = (need!(project()), demo("1.0.0"));
    let server = repository(&[demo("1.0.0")]);
    init(&project, &server, &[]).ok();
    assert_eq!(pin(&project)["sha256"], first.digest());
    assert_eq!(pin(&project)["url"], server.url(ARCHIVE));

    let repacked = Release { packed_at: 1, ..demo("1.0.0") };
    publish(&server, std::slice::from_ref(&repacked));
    refused(&project, || project.run(&["sync"]))
        .says(&first.digest())
        .says(&repacked.digest())
        .says("only the packing changed");

    let edited = Release { greeting: "goodbye", ..demo("1.0.0") };
    publish(&server, std::slice::from_ref(&edited));
    refused(&project, || project.run(&["sync"])).says("files changed: values.yaml").says("--accept-digest");

    project.run(&["sync", "--accept-digest"]).ok();
    assert_eq!(pin(&project)["sha256"], edited.digest());
    assert_eq!(pin(&project)["accepted"]["replaces"], format!("sha256:{}", first.digest()));
    forget_downloads(&project);
    project.run(&["sync", "--locked"]).ok();
}

#[test]
fn a_default_package_never_keeps_old_files_under_a_new_pin() {
    for has_old_release in [true, false] {
        let (project, server) = (need!(project()), repository(&[demo("1.0.0")]));
        project.run(&["init", "demo", "--repo", &server.url(""), "--version", "1.0.0"]).ok();
        let edited = Release { greeting: "goodbye", ..demo("1.0.0") };
        publish(&server, std::slice::from_ref(&edited));
        refused(&project, || project.run(&["sync", "--accept-digest"])).says("`crdpack bump 1.0.0 --accept-digest`");

        let bump = || project.run(&["bump", "1.0.0", "--accept-digest"]);
        if has_old_release {
            bump().ok();
        } else {
            forget_downloads(&project);
            refused(&project, bump).says("remove chart/, run `crdpack sync --accept-digest`");
            std::fs::remove_dir_all(project.path("chart")).unwrap();
            project.run(&["sync", "--accept-digest"]).ok();
        }
        assert_eq!(pin(&project)["sha256"], edited.digest());
        assert!(project.read("chart/values.yaml").contains("goodbye"));
        project.run(&["sync", "--check"]).ok();
    }
}

#[test]
fn a_wrong_index_digest_is_refused_then_recorded() {
    let (project, server) = (need!(project()), repository(&[demo("1.0.0")]));
    let served = Release { packed_at: 1, ..demo("1.0.0") };
    server.serve(ARCHIVE, served.archive());
    refused(&project, || init(&project, &server, &[])).says(&demo("1.0.0").digest()).says(&served.digest());
    assert!(project.snapshot("../cache/sha256").is_empty());

    init(&project, &server, &["--accept-digest"]).ok();
    assert_eq!(pin(&project)["accepted"]["indexDigest"], demo("1.0.0").digest());
    project.run(&["sync", "--locked"]).ok();
    forget_downloads(&project);
    project.run(&["sync", "--locked"]).ok();

    // What was accepted is those bytes, not whatever comes next.
    forget_downloads(&project);
    server.serve(ARCHIVE, Release { greeting: "goodbye", ..demo("1.0.0") }.archive());
    refused(&project, || project.run(&["sync"])).says("files changed");
}

#[test]
fn bytes_too_damaged_to_unpack_still_show_both_digests() {
    let (project, server) = (need!(project()), repository(&[demo("1.0.0")]));
    let mut damaged = demo("1.0.0").archive();
    damaged[100] ^= 1;
    server.serve(ARCHIVE, damaged.clone());
    for flags in [&[][..], &["--accept-digest"]] {
        refused(&project, || init(&project, &server, flags)).says(&demo("1.0.0").digest()).says(&sha256(&damaged));
    }
}

#[test]
fn an_edited_lock_is_noticed_with_a_warm_cache() {
    let (project, server) = (need!(project()), repository(&[demo("1.0.0")]));
    init(&project, &server, &[]).ok();
    let lock = project.read("kptfile.lock");
    for key in ["sha256", "content"] {
        project.write("kptfile.lock", &lock);
        let digest = project.yaml("kptfile.lock")["upstream"][key].as_str().unwrap().to_owned();
        project.write("kptfile.lock", lock.replacen(&digest, &sha256("something else"), 1));
        refused(&project, || project.run(&["package"])).says("kptfile.lock");
        assert_ne!(project.run(&["sync", "--locked"]).code, Some(0));
    }
}

#[test]
fn the_real_second_upload_differs_only_in_packing() {
    let (project, corpus, server) = (
        need!(project()),
        need!(Corpus::with(&["index/secrets-store-csi-driver", "charts/secrets-store-csi-driver"])),
        Server::start(),
    );
    let upload = |name| std::fs::read(corpus.chart(name)).unwrap();
    let (first, second) =
        (upload("secrets-store-csi-driver-1.5.6.first-upload"), upload("secrets-store-csi-driver-1.5.6"));
    let index = std::fs::read_to_string(corpus.path("index/secrets-store-csi-driver.index.yaml")).unwrap();
    server
        .serve("/index.yaml", index.replace("https://kubernetes-sigs.github.io/secrets-store-csi-driver/charts/", ""));
    server.serve("/secrets-store-csi-driver-1.5.6.tgz", first.clone());
    let init = || project.run(&["init", "secrets-store-csi-driver", "--repo", &server.url(""), "--version", "1.5.6"]);
    refused(&project, init).says(&sha256(&first)).says(&sha256(&second));

    server.serve("/secrets-store-csi-driver-1.5.6.tgz", second);
    init().ok();
    server.serve("/secrets-store-csi-driver-1.5.6.tgz", first);
    forget_downloads(&project);
    refused(&project, || project.run(&["sync"])).says("only the packing changed");
}

#[test]
fn a_url_is_downloaded_again_by_sync_and_not_by_package() {
    let (project, server) = (need!(project()), repository(&[demo("1.0.0")]));
    project.run(&["init", &server.url(ARCHIVE)]).ok();
    server.serve(ARCHIVE, Release { greeting: "goodbye", ..demo("1.0.0") }.archive());
    server.requests();
    project.run(&["package"]).ok();
    assert!(server.requests().is_empty());
    refused(&project, || project.run(&["sync"])).says("does not match kptfile.lock");
}

#[test]
fn an_archive_must_hold_the_version_that_it_is_listed_as() {
    let (project, server) = (need!(project()), Server::start());
    server.serve("/index.yaml", index_of(&[demo("0.9.0")], "").replace("0.9.0", "1.0.0"));
    server.serve(ARCHIVE, demo("0.9.0").archive());
    refused(&project, || init(&project, &server, &[])).says("demo 0.9.0, not 1.0.0");
}

#[test]
fn a_locked_range_stays_on_its_version() {
    let (project, server) = (need!(project()), repository(&[demo("1.0.0"), demo("2.0.0")]));
    write_kptfile(&project, json!({"upstream": {"repo": server.url(""), "chart": "demo", "version": "1.x"}}));
    project.run(&["sync"]).ok();
    publish(&server, &[demo("1.0.0"), demo("1.1.0")]);
    forget_downloads(&project);
    project.run(&["sync", "--locked"]).ok();
    assert_eq!(pin(&project)["version"], "1.0.0");

    // An index that has dropped the release does not lose the archive.
    publish(&server, &[demo("1.1.0")]);
    forget_downloads(&project);
    project.run(&["sync", "--locked"]).ok();
}

#[test]
fn a_local_folder_is_pinned_by_its_files_whatever_their_line_endings() {
    let project = need!(project());
    demo("1.0.0").write(&project, "../up stream");
    project.run(&["init", "../up stream"]).ok();
    for (path, text) in demo("1.0.0").files() {
        project.write(&format!("../up stream/{path}"), text.replace('\n', "\r\n"));
    }
    forget_downloads(&project);
    project.run(&["sync", "--locked"]).ok();
    project.write("../up stream/values.yaml", "greeting: goodbye\n");
    refused(&project, || project.run(&["sync"])).says("files changed: values.yaml");
}

#[test]
fn a_bundle_of_crds_follows_the_version_and_is_pinned() {
    let (project, server) = (need!(project()), repository(&[demo("1.0.0")]));
    server.serve("/v1.0.0/crds.yaml", "<!DOCTYPE html><html></html>");
    write_kptfile(
        &project,
        json!({
            "upstream": {"repo": server.url(""), "chart": "demo", "version": "1.0.0"},
            "crds": {"sources": [{"url": server.url("/v{version}/crds.yaml")}]},
        }),
    );
    refused(&project, || project.run(&["sync"])).says("an HTML page");
    server.serve("/v1.0.0/crds.yaml", CRD);
    project.run(&["sync"]).ok();
    assert!(project.path("chart/crds/gadgets.example.com.yaml").is_file());
    assert_eq!(project.yaml("kptfile.lock")["sources"][0]["sha256"], sha256(CRD));
    server.serve("/v1.0.0/crds.yaml", CRD.replace("Namespaced", "Cluster"));
    refused(&project, || project.run(&["sync"])).says("files changed: crds.yaml");
}
