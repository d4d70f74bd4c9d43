use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::util::testing::seeded;
use crate::util::value::{Lookup, remove_at, set_at};

#[test]
fn scalars_mean_what_they_mean_to_kubernetes() {
    let got =
        parse("[yes, Off, yEs, =, '1', 1:30, 2001-01-01, 0755, 0o17, 089, 0x1F, 0b11, 1_000, 1e3, 1.10, ~, !foo 1]");
    let want =
        json!([true, false, "yEs", "=", "1", "1:30", "2001-01-01", 493, 15, 89, 31, 3, 1000, 1000, 1.1, null, "1"]);
    assert_eq!(got.unwrap(), want);
    assert_eq!(parse("y: 1\n010: 2").unwrap(), json!({"true": 1, "8": 2}));
    assert_eq!(parse("a: 9007199254740993").unwrap()["a"], json!(9_007_199_254_740_993_i64));
    assert_eq!(parse("a: |\n  no newline").unwrap()["a"], "no newline");
    assert!(parse("a: .inf").is_err());
}

#[test]
fn a_merge_overrides_the_keys_before_it() {
    let got = parse("a: &a {k: 1}\nb: &b {k: 2}\nc: {k: 0, <<: *a}\nd: {<<: *a, k: 0}\ne: {<<: [*a, *b]}").unwrap();
    assert_eq!([&got["c"]["k"], &got["d"]["k"], &got["e"]["k"]], [1, 0, 1]);
}

#[test]
fn the_last_duplicate_wins_and_is_reported() {
    let parsed = parse_document(Document { text: "a:\n- b: 1\n  b: 2\n", line: 1 }).unwrap();
    assert_eq!(parsed.value, json!({"a": [{"b": 2}]}));
    let path = ["a", "0", "b"].map(String::from).to_vec();
    assert_eq!(parsed.duplicate_keys, [DuplicateKey { path, line: 3, differs: true }]);
}

#[test]
fn splits_only_at_unindented_separators() {
    let documents = split("# c\n--- # x\na: |\n  ---\n---\r\n---b: 1\n");
    let got: Vec<_> = documents.iter().map(|document| (document.text, document.line)).collect();
    assert_eq!(got, [("# c\n", 1), ("a: |\n  ---\n", 3), ("b: 1\n", 6)]);
}

#[test]
fn refuses_alias_bombs_and_deep_nesting() {
    let mut bomb = String::from("a0: &a0 [x, x, x, x, x, x, x, x, x]\n");
    for level in 1..12 {
        bomb += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
    }
    assert!(format!("{:#}", parse(&bomb).unwrap_err()).contains("aliases expand"));
    assert!(parse(&("[".repeat(220) + &"]".repeat(220))).unwrap_err().to_string().contains("nests deeper"));
}

#[test]
fn names_what_pasting_leaves_behind() {
    for (text, cause) in [("a: 1\nb:\u{a0}2\nc: 3\n", "no-break space"), ("```yaml\na: 1\n```\n", "``` lines")] {
        assert!(crate::util::error::help_of(&parse(text).unwrap_err()).unwrap().contains(cause));
    }
}

#[test]
fn edits_keep_comments_quotes_and_line_endings() {
    let text = "# top\na: \"1\" # one\nb: {} # empty\nc:\n  # inner\n  d: x\nl:\n- n: 1\n  k: 2\nf: {p: 1, q: 2}\nz:\n";
    let edited = |path: &[&str], value: Value| edit::set(text, path, &value).unwrap();
    assert_eq!(edited(&["a"], json!("2")), text.replace("\"1\"", "\"2\""));
    assert_eq!(edited(&["b", "k"], json!(true)), text.replace("b: {} # empty", "b: # empty\n  k: true"));
    assert_eq!(edited(&["c", "e", "f"], json!(1)), text.replace("d: x\n", "d: x\n  e:\n    f: 1\n"));
    assert_eq!(edited(&["l", "1"], json!({"m": 3})), text.replace("k: 2\n", "k: 2\n- m: 3\n"));
    assert_eq!(edited(&["f", "q"], json!(3)), text.replace("q: 2", "q: 3"));
    assert_eq!(edited(&["z"], json!(3)), text.replace("z:", "z: 3"));
    assert_eq!(edit::remove(text, &["l", "0", "k"]).unwrap(), text.replace("  k: 2\n", ""));
    assert_eq!(edit::set("# only\r\n", &["a"], &json!(1)).unwrap(), "# only\r\na: 1\r\n");
}

#[test]
fn an_edit_may_change_the_aliases_of_its_own_anchor_and_nothing_else() {
    // A line after this block of text would add a newline to it.
    for head in ["m:\n", "# R&D\nm:\n", "x: &x 1\nz: *x\nm:\n", "m: &m\n"] {
        let error = edit::set(&format!("{head}  a: |\n    text"), &["m", "b"], &json!(1)).unwrap_err();
        assert!(error.to_string().contains("without disturbing"), "{head}");
    }
    let text = "a: &a\n  k: &k 1\nb: [*a, *k]\nc:\n  <<: *a\n  own: 1\n";
    assert_eq!(edit::set(text, &["a", "k"], &json!(2)).unwrap(), text.replace("&k 1", "&k 2"));
    assert_eq!(edit::set(text, &["a", "l"], &json!(2)).unwrap(), text.replace("&k 1", "&k 1\n  l: 2"));
}

#[test]
fn a_list_item_that_cannot_be_removed_is_to_be_removed_by_hand() {
    let error = edit::remove("l:\n- &a 1\n- 2\nb: *a\n", &["l", "0"]).unwrap_err();
    assert_eq!(crate::util::error::help_of(&error), Some("remove it by hand"));
}

#[test]
fn finds_lines_and_raw_scalars() {
    let text = "# é\na:\n  - x: 1\n    v: 1.10\n";
    assert_eq!(line_of(text, &["a", "0", "v"]), Some(4));
    assert_eq!(raw_scalar(text, &["a", "0", "v"]).as_deref(), Some("1.10"));
}

fn any_value() -> impl Strategy<Value = Value> {
    let text =
        prop_oneof!["[a-c0-9 :#\\n\\-.'\"{},yé]{0,8}", "\\PC{0,6}", Just("on".to_owned()), Just("<<".to_owned())];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text.clone().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text.clone(), inner), 0..4)
                .prop_map(|entries| Value::Object(entries.into_iter().collect())),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn what_is_written_reads_back(value in any_value()) {
        prop_assert_eq!(&parse(&to_string(&value)).unwrap(), &value);
        prop_assert_eq!(&parse(&inline(&value)).unwrap(), &value);
    }

    #[test]
    fn any_key_can_be_set_and_removed(before in any_value(), value in any_value(), pick in any::<prop::sample::Index>()) {
        let document = json!({"first": before, "last": 1});
        let leaves = document.leaves();
        let (path, _) = pick.get(&leaves);
        let text = format!("# kept\n{}", to_string(&document));
        let (mut changed, mut shortened) = (document.clone(), document.clone());
        set_at(&mut changed, path, value.clone());
        remove_at(&mut shortened, path);
        for (edited, wanted) in [(edit::set(&text, path, &value), changed), (edit::remove(&text, path), shortened)] {
            let edited = edited.unwrap();
            prop_assert!(edited.starts_with("# kept\n"));
            prop_assert_eq!(parse(&edited).unwrap(), wanted);
        }
    }
}
