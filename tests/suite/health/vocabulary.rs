//! Each word of `docs/health-words.md` does what that page says, in `status`, the Lua and the CEL.

use serde_json::{Value, json};

use super::engines::assert_everywhere;
use super::{conditions, conditions_schema, crd, object, with};
use crate::support::{Project, tools};

/// A kind whose status has these properties, and objects of it with their verdicts.
struct Trial {
    crd: Value,
    cases: Vec<(Value, &'static str)>,
}

fn trial<const N: usize>(properties: Value, statuses: [(Value, &'static str); N]) -> Trial {
    let cases = statuses.map(|(status, verdict)| (object("example.com/v1", "Kind", "x", status), verdict));
    Trial { crd: crd("Kind", properties), cases: cases.into() }
}

fn of_conditions<const N: usize>(cases: [(String, &'static str); N]) -> Trial {
    trial(json!({"conditions": conditions_schema()}), cases.map(|(written, verdict)| (conditions(&written), verdict)))
}

fn of_phases<const N: usize>(listed: &[&str], cases: [(&str, &'static str); N]) -> Trial {
    let phase = if listed.is_empty() { json!({"type": "string"}) } else { json!({"type": "string", "enum": listed}) };
    trial(json!({"phase": phase}), cases.map(|(phase, verdict)| (json!({"phase": phase}), verdict)))
}

/// A field of this schema in a status whose phase is Running.
fn of_field<const N: usize>(name: &str, schema: Value, cases: [(Value, &'static str); N]) -> Trial {
    let number = json!({"type": "integer"});
    let properties = json!({"phase": {"type": "string"}, "replicas": number, "expectedNodes": number});
    let running = json!({"phase": "Running", "replicas": 2, "expectedNodes": 2});
    trial(with(properties, name, schema), cases.map(|(value, verdict)| (with(running.clone(), name, value), verdict)))
}

fn trial_of(place: &str, meaning: &str, word: &str) -> Trial {
    let of = |name: &str| json!({"type": name});
    let typed = |when_true, when_false| {
        of_conditions([(format!("{word}=True"), when_true), (format!("{word}=False"), when_false)])
    };
    let beside_ready = |verdict| {
        of_conditions([(format!("Ready=True {word}=True"), verdict), (format!("Ready=True {word}=False"), "Healthy")])
    };
    let flag =
        |when_true, when_false| of_field(word, of("boolean"), [(true.into(), when_true), (false.into(), when_false)]);
    let members = json!({"type": "array", "items": {"type": "object", "properties": {"state": of("string"), "error": of("string")}}});
    match (place, meaning) {
        ("Condition type", "The object works. False is a failure") => {
            of_conditions([(format!("{word}=True Other=False"), "Healthy"), (format!("{word}=False"), "Degraded")])
        }
        ("Condition type", "A part of the work has succeeded. False is a failure") => typed("Healthy", "Degraded"),
        ("Condition type", "The work is over. False means not yet") => typed("Healthy", "Progressing"),
        ("Condition type", "True is a failure") => beside_ready("Degraded"),
        ("Condition type", "True is Progressing") => beside_ready("Progressing"),
        ("Condition type", "True is Suspended") => beside_ready("Suspended"),
        ("Type of a condition that has no status", _) => {
            let bare = json!({"type": "array", "items": {"type": "object", "properties": {"type": of("string")}}});
            of_field(
                "conditions",
                bare,
                [(json!([{"type": word}]), "Degraded"), (json!([{"type": "Note"}]), "Healthy")],
            )
        }
        ("Reason", "False means not yet") => of_conditions([(format!("Ready=False/{word}"), "Progressing")]),
        ("Reason", "Suspended") => of_conditions([(format!("Ready=False/{word}"), "Suspended")]),
        ("Reason", "A failure, whatever the type") => {
            of_conditions([(format!("Ready=True Other=True/{word}"), "Degraded")])
        }
        ("Reason", _) => of_conditions([(format!("Ready=True Progressing=True/{word}"), "Healthy")]),
        ("Phase", _) => {
            let verdict = ["Healthy", "Degraded", "Suspended"].into_iter().find(|verdict| *verdict == meaning).unwrap();
            of_phases(&[], [(word, verdict), (&word.to_lowercase(), verdict), (&word.to_uppercase(), verdict)])
        }
        ("Phase that the CRD lists", "Healthy") => {
            of_phases(&["New", word], [(word, "Healthy"), ("New", "Progressing")])
        }
        ("Phase that the CRD lists", "Suspended") => of_phases(&["Ready", word], [(word, "Suspended")]),
        ("Phase that the CRD lists", _) => {
            of_phases(&["Running", word], [(word, "Healthy"), ("Running", "Progressing")])
        }
        ("Phase of a kind that runs to completion", _) => of_phases(&[word, "Completed"], [(word, "Progressing")]),
        ("End of a condition type", _) => of_conditions([
            (format!("Disk{word}=True"), "Healthy"),
            (format!("Synced=True Disk{word}=Unknown"), "Progressing"),
        ]),
        ("Part of a condition type", _) => of_conditions([(format!("Disk{word}Ready=True"), "Degraded")]),
        ("Part of a condition type, reason or phase", _) => {
            let (name, verdict) = match meaning {
                "A failure" => (format!("Disk_{word}"), "Degraded"),
                _ => (format!("{word}Error"), "Progressing"),
            };
            let mut trial = of_field("conditions", conditions_schema(), []);
            let statuses = [
                conditions(&format!("{name}=True")),
                conditions(&format!("Disk=False/{name}")),
                json!({"phase": name}),
            ];
            trial.cases.extend(statuses.map(|status| (object("example.com/v1", "Kind", "x", status), verdict)));
            trial
        }
        ("Boolean in the status", "true is Healthy, false Degraded") => flag("Healthy", "Degraded"),
        ("Boolean in the status", "true is Healthy, false Progressing") => flag("Healthy", "Progressing"),
        ("Boolean in the status", "true is Degraded") => flag("Degraded", "Healthy"),
        ("Boolean in the status", "true is Suspended") => flag("Suspended", "Healthy"),
        ("Boolean in the spec", _) => {
            let mut trial = of_phases(&[], [("Running", "Suspended"), ("Running", "Healthy")]);
            trial.crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"][word] =
                of("boolean");
            trial.cases[0].0["spec"][word] = true.into();
            trial
        }
        ("Field of the status", "Degraded unless empty or zero") => {
            of_field(word, of("string"), [("full".into(), "Degraded: full"), ("".into(), "Healthy")])
        }
        ("Field of the status", "Holds the object's phase") => {
            trial(json!({word: of("string")}), [(json!({word: "Ready"}), "Healthy")])
        }
        ("Field of the status", "Explains the phase or boolean beside it") => {
            of_field(word, of("string"), [("at last".into(), "Healthy: phase is Running: at last")])
        }
        ("Field of the status", "Running is Progressing") => of_field(word, of("string"), [("".into(), "Progressing")]),
        ("Field of the status", _) => of_field(word, of("integer"), [(1.into(), "Progressing"), (2.into(), "Healthy")]),
        // With `bindings`, a kind gets a check only if a column shows its status.
        ("List in the status", _) => {
            shown(of_field(word, members, [(json!([{"error": "full"}]), "Degraded: full")]), "Age", "phase")
        }
        ("End of a field's name", _) => of_field(
            &format!("disk{word}"),
            of("string"),
            [("Failed".into(), "Degraded"), ("Resizing".into(), "Healthy")],
        ),
        ("Start of a field's name", _) => {
            of_field(&format!("{word}State"), of("string"), [("Failed".into(), "Healthy")])
        }
        ("Part of a list's or map's name", _) => {
            of_field(&format!("{word}Runs"), members, [(json!([{"state": "Failed"}]), "Healthy")])
        }
        ("Title of a printer column", _) => shown(
            trial(json!({"diskState": of("string")}), [(json!({"diskState": "Ready"}), "Healthy")]),
            word,
            "diskState",
        ),
        _ => panic!("nothing tries the row {place}: {meaning}"),
    }
}

fn shown(mut trial: Trial, title: &str, field: &str) -> Trial {
    let column = json!({"name": title, "type": "string", "jsonPath": format!(".status.{field}")});
    trial.crd["spec"]["versions"][0]["additionalPrinterColumns"] = json!([column]);
    trial
}

#[test]
fn every_word_means_what_the_manual_says() {
    let page = std::fs::read_to_string(tools::repository().join("docs/health-words.md")).unwrap();
    let (mut crds, mut cases) = (Vec::<Value>::new(), Vec::new());
    let mut specs = Vec::new();
    for row in page.lines().filter(|line| line.ends_with("` |")) {
        let [_, place, meaning, words, _] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        for word in words.split(", ") {
            let Trial { mut crd, cases: own } = trial_of(place, meaning, word.trim_matches('`'));
            // Words that need the same CRD share a kind.
            let number = specs.iter().position(|spec| *spec == crd["spec"]).unwrap_or(specs.len());
            let kind = format!("Kind{number}");
            if number == specs.len() {
                specs.push(crd["spec"].clone());
                crd["spec"]["names"]["kind"] = kind.as_str().into();
                crds.push(crd);
            }
            cases
                .extend(own.into_iter().map(|(object, verdict)| (with(object, "kind", kind.as_str().into()), verdict)));
        }
    }
    assert!(cases.len() > 450, "{}", cases.len());
    assert_everywhere(&Project::new().file("crds.json", super::list(&crds)), "crds.json", &cases);
}
