//! The cache is shared, checked on every read, and enough for `--offline`.

use super::*;

#[test]
fn a_damaged_entry_is_fetched_again() {
    let (project, server) = (need!(project()), repository(&[demo("1.0.0")]));
    init(&project, &server, &[]).ok();
    let entry = format!("../cache/sha256/{}", demo("1.0.0").digest());
    project.write(&entry, Release { greeting: "goodbye", ..demo("1.0.0") }.archive());
    std::fs::remove_dir_all(project.path("chart/charts")).unwrap();
    refused(&project, || project.run(&["sync", "--offline"])).says("is damaged");
    project.run(&["sync", "--locked"]).ok();
    assert_eq!(std::fs::read(project.path(&entry)).unwrap(), demo("1.0.0").archive());
}

#[test]
fn offline_works_from_the_cache_and_asks_nobody() {
    let (first, server) = (need!(project()), repository(&[demo("1.0.0")]));
    refused(&first, || init(&first, &server, &["--offline"])).says("--offline");
    assert!(server.requests().is_empty());
    init(&first, &server, &[]).ok();
    server.requests();

    let second = need!(project()).env("CRDPACK_CACHE_DIR", first.path("../cache"));
    init(&second, &server, &["--offline"]).ok();
    assert_eq!(second.snapshot(""), first.snapshot(""));
    assert!(server.requests().is_empty());
}

#[test]
fn runs_at_once_share_one_cache() {
    let (shared, server) = (need!(project()), repository(&[demo("1.0.0")]));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let project = project().unwrap().env("CRDPACK_CACHE_DIR", shared.path("../cache"));
                init(&project, &server, &[]).ok().never_says("damaged");
            });
        }
    });
    assert_eq!(shared.snapshot("../cache/sha256"), [(demo("1.0.0").digest(), demo("1.0.0").archive())].into());
}

#[test]
fn a_cache_that_cannot_be_written_does_not_stop_the_work() {
    let (project, server) = (need!(project()).file("../cache", "a file, not a folder"), repository(&[demo("1.0.0")]));
    init(&project, &server, &[]).ok();
    project.run(&["package", "--offline"]).ok();
}
