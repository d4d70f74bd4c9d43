//! What the real `helm package --sign` and `cosign sign --key` signed verifies, and nothing else does.

use std::path::Path;

use super::registry::{helm_at, logged_in, push};
use super::*;
use crate::support::server::{Registry, Reply, Tls};

/// A GnuPG home, whose agent is stopped when it is dropped.
struct Signer(Project);

impl Signer {
    /// Writes `<name>.pub` and `<name>.secret`.
    fn with_keys(names: &[&str]) -> Option<Self> {
        tools::program("gpg")?;
        let signer = Self(Project::new());
        for name in names {
            signer.gpg(&["--quick-generate-key", name, "rsa2048", "sign", "never"]);
            signer.gpg(&["--output", &format!("{name}.pub"), "--export", name]);
            signer.gpg(&["--output", &format!("{name}.secret"), "--export-secret-keys", name]);
        }
        Some(signer)
    }

    fn gpg(&self, args: &[&str]) -> String {
        self.0
            .exec("gpg", &[&["--batch", "--yes", "--pinentry-mode=loopback", "--passphrase="], args].concat())
            .ok()
            .stdout
    }

    fn bytes(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.0.path(file)).unwrap()
    }

    fn fingerprint(&self, name: &str) -> String {
        let listing = self.gpg(&["--with-colons", "--list-keys", name]);
        listing.lines().find_map(|line| line.strip_prefix("fpr:")).unwrap().trim_matches(':').to_owned()
    }

    /// The archive and its provenance.
    fn package(&self, helm: &Path, release: &Release) -> (Vec<u8>, Vec<u8>) {
        release.write(&self.0, release.name);
        self.0
            .exec(helm, &["package", release.name, "--sign", "--key", "upstream", "--keyring", "upstream.secret"])
            .ok();
        (self.bytes(&release.file_name()), self.bytes(&format!("{}.prov", release.file_name())))
    }
}

impl Drop for Signer {
    fn drop(&mut self) {
        self.0.exec("gpgconf", &["--kill", "all"]);
    }
}

fn sync(project: &Project) -> Run {
    refused(project, || project.run(&["sync"]))
}

#[test]
fn helms_provenance_is_bound_to_the_key_and_the_bytes() {
    let (signer, helms) = (need!(Signer::with_keys(&["upstream", "stranger"])), need!(tools::helms()));
    let (server, provenance_path) = (Server::start(), format!("{ARCHIVE}.prov"));
    for helm in &helms {
        let (archive, provenance) = signer.package(helm, &demo("1.0.0"));
        let project = need!(project()).file("key", signer.bytes("upstream.pub"));
        write_kptfile(&project, json!({"upstream": {"url": server.url(ARCHIVE), "verify": {"keyring": "key"}}}));
        server.serve(ARCHIVE, archive.clone());
        server.reply(&provenance_path, Reply::status(404));
        sync(&project).says("cannot download its .prov file");
        server.serve(&provenance_path, signer.package(helm, &Release { name: "other", ..demo("1.0.0") }).1);
        sync(&project).says("a signature of other bytes");
        server.serve(&provenance_path, String::from_utf8_lossy(&provenance).replace("name: demo", "name: dem0"));
        sync(&project).says("has been changed");

        server.serve(&provenance_path, provenance);
        let mut changed = archive.clone();
        // Gzip's note of the operating system: the archive still unpacks.
        changed[9] ^= 1;
        server.serve(ARCHIVE, changed);
        sync(&project).says("a signature of other bytes");
        refused(&project, || project.run(&["sync", "--accept-digest"]));

        server.serve(ARCHIVE, archive);
        project.run(&["sync"]).ok();
        assert_eq!(pin(&project)["signature"]["signer"], signer.fingerprint("upstream"));
        project.run(&["package", "--offline"]).ok();

        // The lock's record holds only for the key that made it.
        project.write("key", signer.bytes("stranger.pub"));
        sync(&project).says("is not in the keyring");
        project.run(&["package", "--offline"]).exits(2);
        project.write(
            "key",
            signer.gpg(&["--armor", "--export", "stranger"]) + &signer.gpg(&["--armor", "--export", "upstream"]),
        );
        project.run(&["sync"]).ok();
    }

    let revocation = format!("../home/.gnupg/openpgp-revocs.d/{}.rev", signer.fingerprint("upstream"));
    signer.0.replace(&revocation, ":-----BEGIN", "-----BEGIN");
    signer.gpg(&["--import", &revocation]);
    let project = need!(project()).file("key", signer.gpg(&["--armor", "--export", "upstream"]));
    write_kptfile(&project, json!({"upstream": {"url": server.url(ARCHIVE), "verify": {"keyring": "key"}}}));
    sync(&project).says("that key is revoked");
}

/// Helm 3 cannot read this key, and Helm 4 refuses it for its date.
#[test]
fn an_ed25519_key_that_has_expired_since_it_signed_still_verifies() {
    let (signer, release) = (need!(Signer::with_keys(&[])), demo("1.0.0"));
    signer.gpg(&["--faked-system-time=20200101T000000", "--quick-generate-key", "upstream", "ed25519", "sign", "1y"]);
    signer.0.write("listing", format!("name: demo\n\n...\nfiles:\n  demo-1.0.0.tgz: sha256:{}\n", release.digest()));
    let provenance = signer.gpg(&["--faked-system-time=20200201T000000", "--output=-", "--clearsign", "listing"]);
    let project = need!(project())
        .file("key", signer.gpg(&["--armor", "--export", "upstream"]))
        .file("demo-1.0.0.tgz", release.archive())
        .file("demo-1.0.0.tgz.prov", provenance);
    write_kptfile(&project, json!({"upstream": {"path": "demo-1.0.0.tgz", "verify": {"keyring": "key"}}}));
    project.run(&["sync"]).ok().says(&signer.fingerprint("upstream"));
}

#[test]
fn provenance_travels_through_a_registry_both_ways() {
    let (signer, registry) = (need!(Signer::with_keys(&["upstream"])), need!(Registry::start(Tls::PrivateCa)));
    let (project, helm) = (need!(logged_in(&registry)).file("key", signer.bytes("upstream.pub")), Path::new("helm"));
    let (archive, provenance) = signer.package(helm, &demo("1.0.0"));
    let project = project.file("../demo-1.0.0.tgz", archive).file("../demo-1.0.0.tgz.prov", provenance);
    project.run(&["push", &registry.url("ours"), "../demo-1.0.0.tgz"]).ok();
    let pull =
        ["pull", &registry.url("ours/demo"), "--version", "1.0.0", "--verify", "--keyring", "key", "-d", "../home"];
    helm_at(&registry, &project, helm, &pull).ok().says("Chart Hash Verified");

    helm_at(&registry, &project, helm, &["push", "../demo-1.0.0.tgz", &registry.url("theirs")]).ok();
    push(&project, &registry, &demo("1.0.0"), &[]);
    let source =
        |path| json!({"upstream": {"oci": registry.url(path), "version": "1.0.0", "verify": {"keyring": "key"}}});
    write_kptfile(&project, source("charts/demo"));
    sync(&project).says("pushed with no .prov");
    write_kptfile(&project, source("theirs/demo"));
    project.run(&["sync"]).ok().says(&signer.fingerprint("upstream"));
}

#[test]
fn cosign_signatures_verify_in_both_layouts() {
    let cosign = need!(tools::program("cosign"));
    let layouts = [(false, ".sig"), (true, "")].into_iter();
    for ((new_layout, suffix), is_ed25519) in layouts.flat_map(|layout| [(layout, false), (layout, true)]) {
        let (registry, outside) = (need!(Registry::start(Tls::PrivateCa)), Server::start());
        // Should cosign call on Sigstore's public services, it gets no further than this proxy.
        let project = need!(logged_in(&registry))
            .env("COSIGN_PASSWORD", "")
            .env("SSL_CERT_FILE", registry.file("ca.pem"))
            .env("HTTPS_PROXY", outside.url(""))
            .env("NO_PROXY", "127.0.0.1")
            .file("../root.json", r#"{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}"#);
        for name in ["upstream", "stranger"] {
            if is_ed25519 {
                project.write("own.pem", rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap().serialize_pem());
                project.exec(&cosign, &["import-key-pair", "--key=own.pem", "--output-key-prefix", name]).ok();
            } else {
                project.exec(&cosign, &["generate-key-pair", "--output-key-prefix", name]).ok();
            }
        }
        let (signed, unsigned) =
            (push(&project, &registry, &demo("1.0.0"), &[]), push(&project, &registry, &demo("1.1.0"), &[]));
        let layout = format!("--new-bundle-format={new_layout}");
        let local_only = ["--tlog-upload=false", "--use-signing-config=false", "--trusted-root=../root.json", "--yes"];
        project.exec(&cosign, &[&["sign", "--key", "upstream.key", &layout, &signed], &local_only[..]].concat()).ok();

        let ask = |version, key| {
            write_kptfile(
                &project,
                json!({"upstream": {"oci": registry.url("charts/demo"), "version": version, "verify": {"cosign": key}}}),
            );
        };
        ask("1.0.0", "stranger.pub");
        sync(&project).says("not with this key");
        ask("1.0.0", "upstream.key");
        sync(&project).says("not a PEM public key");
        ask("1.1.0", "upstream.pub");
        sync(&project).says("no cosign signature");

        let tag = |reference: &str| format!("sha256-{}{suffix}", reference.rsplit(':').next().unwrap());
        registry.copy_tag("charts/demo", &tag(&signed), &tag(&unsigned));
        sync(&project).says("a signature of another manifest");

        ask("1.0.0", "upstream.pub");
        project.run(&["sync"]).ok();
        assert!(pin(&project)["signature"]["signer"].as_str().unwrap().starts_with("sha256:"));

        push(&project, &registry, &Release { packed_at: 1, ..demo("1.0.0") }, &["--force"]);
        refused(&project, || project.run(&["sync", "--accept-digest"])).says("no cosign signature");
        assert!(outside.requests().is_empty());
    }
}
