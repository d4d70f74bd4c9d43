//! `cr-invalid`: which resources it looks at, and how grave each finding is.

use super::{CRD, verify, widget};

const CHECK: &str = "cr-invalid";

fn stored(spec: &str) -> String {
    widget(spec).replace("name: one", "name: one, uid: abc")
}

fn with_rule(rule: &str) -> String {
    CRD.replace("required: [size]", &format!("x-kubernetes-validations: [{rule}]"))
}

#[test]
fn either_the_resource_or_its_crd_may_be_in_the_cluster() {
    let broken = widget("{size: big}");
    for (release, existing) in [(CRD, broken.as_str()), (&broken, CRD)] {
        verify(&[release], &[existing]).exits(1).finds_one(
            CHECK,
            "error",
            "spec.size must be an integer, not a string",
        );
    }
    verify(&["{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"], &[CRD, &broken]).finds_no(CHECK);
}

#[test]
fn the_crd_of_the_release_replaces_that_of_the_cluster() {
    let old = CRD.replace("size: {type: integer}", "size: {type: string}");
    verify(&[CRD, &widget("{size: 1}")], &[&old]).finds_no(CHECK);
}

#[test]
fn a_stored_resource_stays_but_loses_what_is_pruned() {
    verify(&[CRD], &[&stored("{size: big}")]).finds_one(CHECK, "warning", "could not be created again");
    verify(&[CRD], &[&stored("{size: 1, colour: red}")]).finds_one(CHECK, "error", "stored data will be pruned");
    verify(&[CRD], &[&stored("{size: 1}")]).finds_no(CHECK);
}

#[test]
fn suggests_the_field_or_kind_that_was_meant() {
    verify(&[CRD, &widget("{size: 1, tokne: t-1}")], &[]).finds_one(CHECK, "warning", "did you mean `token`?");
    verify(&[CRD, &widget("{}").replace("Widget", "Widgit")], &[]).finds_one(CHECK, "warning", "the kind Widgit");
    verify(&[CRD, &widget("{}").replace("Widget", "Sprocket")], &[]).finds_no(CHECK);
}

#[test]
fn a_mutating_webhook_may_add_a_missing_field_but_excuses_nothing_else() {
    let webhook = "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, \
                   metadata: {name: defaults}, webhooks: [{rules: [{apiGroups: [example.com], resources: [widgets]}]}]}";
    verify(&[CRD, &widget("{}")], &[]).finds_one(CHECK, "error", "spec.size is required");
    verify(&[CRD, &widget("{}")], &[webhook]).finds_one(CHECK, "warning", "MutatingWebhookConfiguration/defaults");
    verify(&[CRD, &widget("{size: big}")], &[webhook]).finds_one(CHECK, "error", "must be an integer");
}

#[test]
fn quotes_the_message_of_a_rule() {
    let crd = with_rule(r#"{rule: self.size < 3, messageExpression: "string(self.size) + ' is too big'"}"#);
    verify(&[&crd, &widget("{size: 4}")], &[]).finds_one(CHECK, "error", "spec breaks a rule: 4 is too big");
}

#[test]
fn a_rule_that_cannot_be_evaluated_is_a_note() {
    let deep = format!("{}true{}", "(".repeat(200), ")".repeat(200));
    let long = vec!["self.size"; 5000].join(" + ") + " > 0";
    for rule in ["self.size.futureFunction()", "google.protobuf.Int64Value{value: 1} == self.size", &deep, &long] {
        let run =
            verify(&[&with_rule(&format!("{{rule: '{rule}'}}")), &widget("{size: 1}")], &[]).never_says("panicked");
        run.finds_one(CHECK, "note", "not evaluated");
        run.finds_no("crd-invalid");
    }
}

#[test]
fn a_rule_past_the_budget_is_a_note_and_the_next_is_evaluated() {
    let ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
    let nested = format!("{}self.size > 0{}", "lists.range(900).all(a, ".repeat(4), ")".repeat(4));
    let doubled = format!("[{ten}]{}.size() > 0", ".map(a, a + a + a + a)".repeat(20));
    let replaced = format!("'aaaa'{}.size() > 0", format!(".replace('a', '{}')", "a".repeat(900)).repeat(9));
    for rule in [&nested, &doubled, &replaced, "lists.range(9000000000).size() > 0"] {
        let crd = with_rule(&format!("{{rule: \"{rule}\"}}, {{rule: self.size > 1}}"));
        verify(&[&crd, &widget("{size: 2}")], &[]).finds_one(CHECK, "note", "rule");
        verify(&[&crd, &widget("{size: 1}")], &[]).exits(1).says("breaks a rule: `self.size > 1`");
    }
    let within = with_rule("{rule: 'lists.range(64).all(a, lists.range(64).exists_one(b, a == b * self.size))'}");
    verify(&[&within, &widget("{size: 1}")], &[]).finds_no(CHECK);
}

#[test]
fn a_list_whose_order_may_not_matter_gives_no_error() {
    let set = "{type: array, x-kubernetes-list-type: set, items: {type: integer}}";
    let crd = with_rule("{rule: 'self.groups.all(it, it == [1, 2])'}")
        .replace("size: {type: integer}", &format!("groups: {{type: array, items: {set}}}"));
    verify(&[&crd, &widget("{groups: [[2, 1]]}")], &[]).finds_one(CHECK, "note", "rule");
    verify(&[&crd, &widget("{groups: [[3, 1]]}")], &[]).finds_one(CHECK, "error", "breaks a rule");
}

#[test]
fn a_named_time_zone_is_followed_or_not_evaluated() {
    let crd = with_rule(r#"{rule: "timestamp('2024-07-01T12:00:00Z').getHours('Europe/Paris') == self.size"}"#);
    let severities = |size| {
        let findings = verify(&[&crd, &widget(size)], &[]).findings(CHECK);
        findings.iter().map(|it| it["severity"].as_str().unwrap().to_owned()).collect::<String>()
    };
    let has_zones = jiff::tz::TimeZone::get("Europe/Paris").is_ok();
    assert_eq!(["{size: 14}", "{size: 12}"].map(severities), if has_zones { ["", "error"] } else { ["note"; 2] });
}

#[test]
fn a_long_rule_is_evaluated() {
    let crd = with_rule(&format!("{{rule: '{}self.size < 0'}}", "1 + ".repeat(490)));
    verify(&[&crd, &widget("{size: 1}")], &[]).finds_one(CHECK, "error", "breaks a rule");
}

#[test]
fn never_quotes_a_free_form_string() {
    verify(&[CRD, &widget("{size: 1, token: hunter2}")], &[]).never_says("hunter2").finds_one(CHECK, "error", "`^t-`");
}
