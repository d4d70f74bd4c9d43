//! Each fault of a server ends in success after a few tries, or in a clear error with cache and tree intact.

use super::*;
use crate::support::server::Reply;

fn tries(server: &Server) -> usize {
    server.requests().iter().filter(|request| request.path == ARCHIVE).count()
}

#[test]
fn passing_faults_are_retried() {
    let half = "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf";
    for faults in [
        vec![Reply::status(429).header("Retry-After", "1"), Reply::status(503), Reply::Cut(demo("1.0.0").archive())],
        vec![Reply::Stall(""), Reply::Stall(half)],
    ] {
        let (project, server) = (need!(project()).env("CRDPACK_HTTP_TIMEOUT", "2"), repository(&[demo("1.0.0")]));
        server.fail(ARCHIVE, faults.clone());
        let run = init(&project, &server, &[]).ok();
        assert_eq!(run.stderr.contains("in 1.0 s: the server answered 429"), faults.len() == 3, "{run}");
        assert_eq!(tries(&server), faults.len() + 1);
        assert_eq!(pin(&project)["sha256"], demo("1.0.0").digest());
    }
}

#[test]
fn lasting_faults_are_explained_and_leave_nothing_behind() {
    let archive = demo("1.0.0").archive();
    for (fault, expected_tries, words) in [
        (Reply::status(401), 1, "helm repo add"),
        (Reply::status(404), 1, "404 Not Found"),
        (Reply::status(429).header("Retry-After", "0"), 6, "429 Too Many Requests"),
        (Reply::status(429).header("Retry-After", "3600"), 1, "try again in 3600 s"),
        (Reply::status(502).header("Retry-After", "0"), 6, "502 Bad Gateway"),
        (Reply::Cut(archive.clone()), 4, "cut short"),
        (Reply::ok(&archive[..archive.len() / 2]), 1, "cut short or damaged"),
        (Reply::ok("<html>Sign in</html>"), 1, "an HTML page"),
        (Reply::ok(""), 1, "it is empty"),
        (Reply::redirect(ARCHIVE), 11, "redirects more than 10 times"),
        (Reply::redirect("file:///demo.tgz"), 1, "not an https URL"),
        (Reply::Stall("HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n"), 1, "limit of 512 MiB"),
    ] {
        let (project, server) = (need!(project()), repository(&[demo("1.0.0")]));
        server.reply(ARCHIVE, fault);
        refused(&project, || init(&project, &server, &[])).says(words);
        assert_eq!(tries(&server), expected_tries, "{words}");
        assert!(project.snapshot("../cache").is_empty(), "{words}");
    }
}

#[test]
fn a_server_that_never_answers_is_given_up_on() {
    let (project, server) = (need!(project()).env("CRDPACK_HTTP_TIMEOUT", "1"), Server::start());
    server.reply(ARCHIVE, Reply::Stall(""));
    refused(&project, || project.run(&["init", &server.url(ARCHIVE)])).says("failed 4 times").says("timed out");
}

#[test]
fn an_outage_is_only_a_warning_for_a_package_that_has_its_bytes() {
    let (project, server) = (need!(project()), repository(&[demo("1.0.0")]));
    init(&project, &server, &[]).ok();
    server.reply("/index.yaml", Reply::status(503).header("Retry-After", "0"));
    project.run(&["sync", "--locked"]).ok().says("warning: using the cached demo 1.0.0");
    forget_downloads(&project);
    refused(&project, || project.run(&["sync"])).says("503");
}

#[test]
fn a_download_that_trickles_is_given_up_on_and_a_slow_one_is_not() {
    let (project, server) = (need!(project()).env("CRDPACK_HTTP_TIMEOUT", "2"), repository(&[demo("1.0.0")]));
    let index = index_of(&[demo("1.0.0")], "") + &"# padding\n".repeat(10_000);
    server.fail("/index.yaml", [Reply::Slow(index.clone().into(), 1), Reply::Slow(index.into(), 4000)]);
    let run = init(&project, &server, &[]).ok().says("slower than the limit of 1 KiB/s");
    assert_eq!(run.stderr.matches("Retrying").count(), 1, "{run}");
}
