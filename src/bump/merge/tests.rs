use jiff::civil::date;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::lines::keeping_ours;
use super::*;
use crate::helm::chart::Chart;
use crate::yaml;

fn files(list: &[(&str, &str)]) -> Files {
    list.iter().map(|(path, text)| (path.to_string(), text.as_bytes().into())).collect()
}

fn text(files: &Files, path: &str) -> String {
    String::from_utf8(files[path].to_vec()).unwrap()
}

fn merge_trees(base: &[(&str, &str)], ours: &[(&str, &str)], theirs: &[(&str, &str)]) -> Merged {
    merge(Sides { base: &files(base), ours: &files(ours), theirs: &files(theirs) }, GENERATED)
}

/// The merged text, as an error if it has a conflict.
fn merge_file(path: &str, base: &str, ours: &str, theirs: &str) -> Result<String, String> {
    let merged = merge_trees(&[(path, base)], &[(path, ours)], &[(path, theirs)]);
    let text = text(&merged.files, path);
    assert_eq!(text.contains("<<<<<<< ours"), merged.conflicts().next().is_some(), "{text}");
    if text.contains("<<<<<<< ours") { Err(text) } else { Ok(text) }
}

fn merge_values(base: &str, ours: &str, theirs: &str) -> Result<String, String> {
    merge_file("values.yaml", base, ours, theirs)
}

#[test]
fn values_merge_by_key_with_both_sides_comments() {
    let base = "image:\n  repository: up/app\n  tag: v1\npod: {}\n  # fsGroup: 1\nold: 1\nlast: 1\n";
    let ours = "image:\n    repository: ours/app # mirror\n    tag: v1\npod:\n  runAsUser: 5\n# ours\nold: 1\nlast: 2\nmine: [a]";
    let theirs =
        "image:\n  repository: new/app\n  # which\n  tag: v2\npod:\n  enabled: true\n# fresh\nnew: 1\nlast: 1\n";
    let want = "image:\n    repository: ours/app # mirror\n    # which\n    tag: v2\npod:\n  enabled: true\n  runAsUser: 5\n\
                # fresh\nnew: 1\n# ours\nlast: 2\nmine: [a]\n";
    assert_eq!(merge_values(base, ours, theirs).unwrap(), want);
}

#[test]
fn values_merge_inside_flow_maps_lists_and_references() {
    assert_eq!(
        merge_values("a: {x: 1, z: 1}\n", "a: {x: 2, z: 1} # c\n", "a: {x: 1, z: 2}\n").unwrap(),
        "a: {x: 2, z: 2} # c\n"
    );
    assert_eq!(merge_values("a: 1\n", "a: 1 # why\n", "a: 2\n").unwrap(), "a: 2 # why\n");
    assert_eq!(
        merge_values("l:\n- a\n- b\n", "l:\n- o\n- a\n- b\n", "l:\n- a\n- b\n- t\n").unwrap(),
        "l:\n- o\n- a\n- b\n- t\n"
    );
    assert_eq!(
        merge_values("image: up/a:1\n", "image: r:5000/a:1\n", "image: new/a:2\n").unwrap(),
        "image: r:5000/a:2\n"
    );
    assert_eq!(
        merge_values("a: &x 1\nb: *x\n", "a: &x 2\nb: *x\n", "a: &x 1\nb: *x\nc: *x\n").unwrap(),
        "a: &x 2\nb: *x\nc: *x\n"
    );
}

#[test]
fn a_real_conflict_is_marked_at_its_key() {
    let marked = merge_values("a:\n  b: 1\n  c: 1\n", "a:\n  b: 2\n  c: 1\n", "a:\n  b: 3\n  c: 4\n").unwrap_err();
    assert_eq!(marked, "a:\n<<<<<<< ours\n  b: 2\n||||||| original\n  b: 1\n=======\n  b: 3\n>>>>>>> theirs\n  c: 4\n");
    assert_eq!(keeping_ours(&marked), "a:\n  b: 2\n  c: 4\n");
    assert!(merge_values("a: 1\nb: 1\n", "a: 2\nb: 1\n", "b: 1\n").is_err());
    assert!(merge_values("a: 1\nb: 1\n", "b: 1\n", "a: 2\nb: 1\n").is_err());
    assert!(merge_values("tag: a\n", "tag: b\n", "tag: c\n").is_err());
    // Merged by line, the two would be a duplicate key, and the last would win in silence.
    assert!(merge_values("a: 1\nb: 1\n", "k: 1\na: 1\nb: 1\n", "a: 1\nb: 1\nk: 2\n").is_err());
    assert!(merge_file("templates/a.yaml", "{{ a }}\n", "{{ b }}\n", "{{ c }}\n").is_err());
}

#[test]
fn dependencies_merge_by_name_and_versions_stay_ours() {
    let chart = |version: &str, rest: &str| format!("name: a\nversion: {version}\nappVersion: {version}\n{rest}");
    let merged = |base: &str, ours: &str, theirs: &str| {
        merge_file("Chart.yaml", &chart("1.0.0", base), &chart("1.0.0-bb.3", ours), &chart("2.0.0", theirs))
    };
    let lib = "  # tests\n  - name: lib\n    version: 0.1.0\n";
    let db = |version: &str| format!("  - name: db\n    version: {version}\n");
    let list = |entries: &str| format!("dependencies:\n{entries}");
    let want = chart("1.0.0-bb.3", &list(&format!("{lib}{}", db("2.0.0"))));
    assert_eq!(merged("", &list(lib), &list(&db("2.0.0"))).unwrap(), want);
    assert_eq!(
        merged(&list(&db("1.0.0")), &list(&format!("{lib}{}", db("1.0.0"))), &list(&db("2.0.0"))).unwrap(),
        want
    );
    assert_eq!(merged(&list(&db("1.0.0")), &list(&(db("1.0.0") + lib)), "").unwrap(), chart("1.0.0-bb.3", &list(lib)));
    let base = list(&db("1.0.0"));
    assert_eq!(merged(&base, &list(lib), &list(&db("2.0.0"))).unwrap(), chart("1.0.0-bb.3", &list(lib)));
    assert_eq!(
        merged(&base, "", &list(&(db("2.0.0") + "  - name: new\n"))).unwrap(),
        chart("1.0.0-bb.3", &list("  - name: new\n"))
    );
    assert!(merged(&base, &list(lib), &list(&(db("2.0.0") + "    condition: db.on\n"))).is_err());
    assert!(merged(&list(&db("1.0.0")), &list(&db("1.5.0")), &list(&db("2.0.0"))).is_err());
}

#[test]
fn files_come_and_go_on_either_side() {
    let base = [("gone", "1"), ("dropped", "1"), ("edited", "1"), ("README.md", "1"), ("old", "a\nb\nc\nd\n")];
    let ours = [("gone", "1"), ("edited", "2"), ("mine", "1"), ("README.md", "2"), ("old", "o\nb\nc\nd\n")];
    let theirs = [("dropped", "1"), ("fresh", "5"), ("README.md", "3"), ("renamed", "a\nb\nc\nd\ne\n")];
    let merged = merge_trees(&base, &ours, &theirs);
    assert_eq!(Vec::from_iter(merged.files.keys()), ["README.md", "edited", "fresh", "mine", "renamed"]);
    assert_eq!(text(&merged.files, "README.md"), "3");
    assert_eq!(text(&merged.files, "renamed"), "o\nb\nc\nd\ne\n");
    assert!(merged.events.iter().any(|event| event.path == "README.md" && event.kind == EventKind::Decided));
    assert_eq!(Vec::from_iter(merged.conflicts().map(|event| &event.path)), ["edited"]);
}

#[test]
fn a_binary_conflict_keeps_both_files_whole() {
    let merged = merge_trees(&[("a.png", "\0 1")], &[("a.png", "\0 2")], &[("a.png", "\0 3")]);
    assert_eq!((text(&merged.files, "a.png"), text(&merged.files, "a.png.upstream")), ("\0 2".into(), "\0 3".into()));
    assert!(text(&merged.files, "a.png.conflict").starts_with("<<<<<<< ours\n"));
    assert_eq!(merged.conflicts().count(), 1);
}

#[test]
fn line_endings_are_not_edits_and_are_kept() {
    assert_eq!(merge_file("a.txt", "a\nb\n", "a\r\nb\r\n", "a\nc\n").unwrap(), "a\r\nc\r\n");
    assert_eq!(
        merge_file("a.txt", "a\nb\nc", "\u{feff}o\r\nb\r\nc\r\n", "a\nb\nt").unwrap(),
        "\u{feff}o\r\nb\r\nt\r\n"
    );
}

fn any_values() -> impl Strategy<Value = Value> {
    let map = |inner| prop::collection::btree_map("[a-c]", inner, 0..4).prop_map(|map| json!(map));
    let leaf = prop::sample::select(vec![json!(1), json!(2), json!("a\n# b\n"), json!([1]), json!(null)]);
    map(leaf.prop_recursive(2, 8, 3, move |inner| map(inner.boxed())).boxed())
}

proptest! {
    #![proptest_config(crate::util::testing::seeded(2000))]

    #[test]
    fn merging_the_text_agrees_with_merging_the_values(base in any_values(), a in any_values(), b in any_values()) {
        let [ours, theirs] = [a, b].map(|edits| crate::helm::chart::values::merged([&base, &edits]));
        // Every order, so that keys are removed as well as added.
        for [base, ours, theirs] in [[&base, &ours, &theirs], [&ours, &base, &theirs], [&theirs, &ours, &base]] {
            let [a, b, c] = [base, ours, theirs].map(|values| format!("first: 1\n{}", yaml::to_string(&json!({"k": values}))));
            let merged = merge_values(&a, &b, &c).map(|text| yaml::parse(&text).unwrap()["k"].take());
            prop_assert_eq!(merged.clone().ok(), by_value::maps(Sides { base, ours, theirs }.map(Some), None), "{:?}", merged);
        }
    }
}

fn upstream(version: &str, app: &str, values: &str) -> Chart {
    let metadata = format!("name: widget\nversion: {version}\nappVersion: {app}\n");
    Chart::new(files(&[("Chart.yaml", &metadata), ("values.yaml", values)])).unwrap()
}

#[test]
fn what_tracked_the_old_version_follows_and_nothing_else() {
    let package = |app: &str, plugin: &str| {
        let metadata = format!(
            "name: widget\nversion: 7.0.0-bb.2\nappVersion: \"v{app}\"\nannotations:\n  \
             bigbang.dev/applicationVersions: |\n    - Widget: {app}\n    - Other: 1.2.30\n  helm.sh/images: |\n    \
             - name: widget\n      image: r.io/acme/server:v{app}-ubi\n    - name: base\n      image: r.io/base:1.2.3\n    \
             - name: plugin\n      image: r.io/plugin:{plugin}\n      \n"
        );
        let values = format!(
            "job:\n  image: r.io/base:1.2.3\n  steps: [{{image: 'r.io/acme/server:{app}'}}]\nupstream:\n  image:\n    \
             repository: r.io/acme/server\n    tag: v{app}-ubi # hardened\n  plugin:\n    tag: {plugin}\n  \
             pinned: {{image: 'r.io/widget:1.2.3@sha256:aa'}}\n  note: 1.2.3\n"
        );
        files(&[("Chart.yaml", &metadata), ("values.yaml", &values)])
    };
    let defaults = |plugin: &str| {
        format!("image: {{repository: up/widget, tag: ''}}\nplugin: {{repository: up/plugin, tag: {plugin}}}\n")
    };
    let (old, new) = (upstream("7.0.0", "1.2.3", &defaults("0.4.0")), upstream("8.0.0", "1.3.0", &defaults("0.5.0")));
    let mut ours = package("1.2.3", "0.4.0");
    let follow = Follow::new(&old, &new, &Chart::new(ours.clone()).unwrap(), Some("upstream")).unwrap();
    let followed = follow.apply(&mut ours).unwrap();
    for path in ["Chart.yaml", "values.yaml"] {
        assert_eq!(text(&ours, path), text(&package("1.3.0", "0.5.0"), path));
    }
    let left: Vec<String> = followed.left.iter().map(ToString::to_string).collect();
    let [base, pinned] = &left[..] else { panic!("{followed:?}") };
    assert!(base.contains("r.io/base has the tag 1.2.3") && pinned.contains("pinned by digest"), "{followed:?}");
}

#[test]
fn a_tag_does_not_follow_upstream_to_another_image() {
    let values = |repository: &str, tag: &str| format!("test: {{repository: {repository}, tag: {tag}}}\n");
    let (old, new) = (
        upstream("1.0.0", "1.0.0", &values("up/curl", "8.1.0")),
        upstream("2.0.0", "1.0.0", &values("up/probe", "0.1.0")),
    );
    let ours = upstream("1.0.0", "1.0.0", &values("mirror/curl", "8.1.0"));
    let mut files = ours.files().clone();
    let followed = Follow::new(&old, &new, &ours, None).unwrap().apply(&mut files).unwrap();
    assert_eq!(&files, ours.files());
    assert_eq!(
        Vec::from_iter(followed.left.iter().map(ToString::to_string)),
        ["`test.tag` is for an image that upstream has replaced with up/probe"]
    );
}

#[test]
fn an_app_version_ahead_of_upstream_is_not_taken_back() {
    let (old, new) = (upstream("1.0.0", "1.0.0", ""), upstream("1.1.0", "1.1.0", ""));
    for (ours, want) in [("v1.0.5-2", "v1.1.0"), ("1.2.0", "1.2.0")] {
        let ours = upstream("1.0.0-bb.0", ours, "");
        let mut files = ours.files().clone();
        Follow::new(&old, &new, &ours, None).unwrap().apply(&mut files).unwrap();
        assert_eq!(Chart::new(files).unwrap().metadata.app_version.as_deref(), Some(want));
    }
}

#[test]
fn a_changelog_entry_takes_the_style_of_the_latest() {
    let added = |log: &str| {
        let bytes = changelog::add_entry(log.as_bytes(), "2.0.0-bb.0", date(2026, 3, 4), &["New".to_owned()])?;
        String::from_utf8(bytes.to_vec()).ok()
    };
    for (above, latest, entry) in [
        (
            "# Log\n---\n",
            "## [1.0.0-bb.3] - 2024-05-15\n### Added\n- A\n\n",
            "## [2.0.0-bb.0] - 2026-03-04\n### Changed\n- New\n\n",
        ),
        (
            "## [Unreleased]\n\n",
            "## [1.0.0] (2025-12-09)\n\n### Updated\n\n* A\n",
            "## [2.0.0-bb.0] (2026-03-04)\n\n### Updated\n\n* New\n\n",
        ),
        ("", "# v1.0 / March 1, 2020: Title\r\n  + A\r\n", "# v2.0.0-bb.0 / March 4, 2026\r\n  + New\r\n\r\n"),
        ("", "1.0.0\n-----\n\n- A\n", "2.0.0-bb.0\n----------\n\n- New\n\n"),
        ("", "## [1.0.0](https://example.com/1.0.0)\n- A\n", "## [2.0.0-bb.0]\n- New\n\n"),
    ] {
        assert_eq!(added(&format!("{above}{latest}")).unwrap(), format!("{above}{entry}{latest}"));
    }
    assert_eq!(added("# Log").unwrap(), "# Log\n\n## [2.0.0-bb.0] - 2026-03-04\n\n### Changed\n\n- New\n");
    assert_eq!(added("## v2.0.0-bb.0\n"), None);
}
