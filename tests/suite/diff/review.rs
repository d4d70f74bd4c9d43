//! What a reviewer is shown: the objects, what weakens, and a comment that fits.

use serde_json::{Value, json};

use super::upgrades::{chart, object, project, verdicts};
use super::upstream::crd;
use crate::support::{Project, Run};

fn diff(project: &Project, old: &str, new: &str, flags: &[&str]) -> Run {
    chart(project, "old", &[("all.yaml", old)]);
    chart(project, "new", &[("all.yaml", new)]);
    project.replace("new/Chart.yaml", "1.0.0", "2.0.0");
    project.run(&[&["diff", "old", "new"], flags].concat())
}

/// `change Kind/name` for each object.
fn listed(run: &Run) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["change"].as_str().unwrap(), it["object"].as_str().unwrap());
    run.json()["objects"].as_array().unwrap().iter().map(line).collect()
}

fn map(name: &str, data: &str) -> String {
    object("v1/ConfigMap", name, "", &format!("data: {{ {data} }}"))
}

/// `pod` and `container` are further entries of a flow map, each with its comma.
fn deployment(name: &str, pod: &str, container: &str) -> String {
    let spec = format!("{{ {pod} containers: [{{ {container} name: a, image: 'example.com/a:1' }}] }}");
    let template = format!("{{ metadata: {{ labels: {{ a: a }} }}, spec: {spec} }}");
    object(
        "apps/v1/Deployment",
        name,
        "",
        &format!("spec: {{ selector: {{ matchLabels: {{ a: a }} }}, template: {template} }}"),
    )
}

#[test]
fn each_format_lists_the_objects_and_has_their_diffs() {
    let project = need!(project());
    let old = map("same", "a: b") + &map("settings", "auth: required") + &deployment("worker", "", "");
    let new = map("same", "a: b") + &map("settings", "auth: none") + &map("extra", "a: b");
    let run = diff(&project, &old, &new, &["--format=json"]).ok();
    assert_eq!(listed(&run), ["added ConfigMap/extra", "changed ConfigMap/settings", "removed Deployment/worker"]);
    assert!(run.json()["objects"][1]["diff"].as_str().unwrap().contains("-  auth: required\n+  auth: none\n"), "{run}");

    let run = |flags: &[&str]| project.run(&[&["diff", "old", "new"], flags].concat()).ok().never_says("safe");
    run(&[]).says("removed  Deployment/worker").never_says("auth: none");
    run(&["-v"]).says("+  auth: none");
    let comment = run(&["--format=markdown"]).stdout;
    let (open, folded) = comment.split_once("<details>").unwrap();
    for part in ["**Nothing known to break", "`kiln` 1.0.0 → 2.0.0", "1 removed: `Deployment/worker`"] {
        assert!(open.contains(part), "{open}");
    }
    assert!(folded.contains("```diff\n") && folded.contains("+  auth: none"), "{folded}");
}

#[test]
fn noise_is_left_out_and_what_stands_beside_it_is_not() {
    let project = need!(project());
    let noisy = |level: &str| {
        format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels: {{helm.sh/chart: 'kiln-{{{{ .Chart.Version }}}}'}}\n  \
             annotations: {{checksum/config: '{{{{ sha256sum .Chart.Version }}}}', roll: '{{{{ randAlpha 9 }}}}'}}\n\
             data:\n  file: |\n    id: {{{{ uuidv4 }}}}\n    level: {level}\n---\n{}",
            map("run-{{ randNumeric 9 }}", "a: b")
        )
    };
    assert_eq!(listed(&diff(&project, &noisy("info"), &noisy("info"), &["--format=json"])), [""; 0]);
    let run = diff(&project, &noisy("info"), &noisy("debug"), &["--format=json"]);
    assert_eq!(listed(&run), ["changed ConfigMap/a"]);
    let text = run.json()["objects"][0]["diff"].take();
    let changed: Vec<&str> = text.as_str().unwrap().lines().filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(changed, ["-    level: info", "+    level: debug"]);
}

#[test]
fn a_secret_shows_its_keys_and_its_values_show_nowhere() {
    let project = need!(project());
    let release = |word: &str| {
        let value = format!("{{{{ print \"{word}\" \"-sesame\" }}}}");
        object("v1/Secret", "a", "", &format!("stringData: {{ phrase: '{value}', steady: unchanged }}"))
            + &map("a", &format!("url: 'https://example.com/{value}', colour: {word}"))
    };
    for format in ["--format=json", "--format=markdown", "--format=text"] {
        let run = diff(&project, &release("open"), &release("shut"), &[format, "-v"]);
        run.says("*** changed").says("colour: shut").never_says("-sesame").never_says("steady: unchanged");
    }
}

#[test]
fn what_weakens_is_to_review_and_going_back_is_not() {
    let project = need!(project());
    let network =
        |name: &str, spec: &str| object("networking.k8s.io/v1/NetworkPolicy", name, "", &format!("spec: {spec}"));
    let istio = |kind: &str, name: &str, spec: &str| {
        object(&format!("security.istio.io/v1/{kind}"), name, "", &format!("spec: {spec}"))
    };
    let role = |name: &str, resource: &str, verbs: &str| {
        let rules = format!(
            "rules: [{{apiGroups: ['', rbac.authorization.k8s.io], resources: [{resource}], verbs: [{verbs}]}}]"
        );
        object("rbac.authorization.k8s.io/v1/ClusterRole", name, "", &rules)
    };
    let service =
        |kind: &str| object("v1/Service", "a", "", &format!("spec: {{type: {kind}, ports: [{{port: 80}}] }}"));
    let webhook = |policy: &str| {
        let hook =
            format!("name: a.example.com, failurePolicy: {policy}, sideEffects: None, admissionReviewVersions: [v1]");
        let hooks = format!("webhooks: [{{{hook}, clientConfig: {{url: 'https://example.com'}} }}]");
        object("admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration", "a", "", &hooks)
    };
    let peer = |name: &str, peer: &str| {
        network(
            name,
            &format!("{{podSelector: {{matchLabels: {{a: {name}}} }}, ingress: [{{from: [{{ {peer} }}] }}] }}"),
        )
    };
    let deny = "{podSelector: {}, policyTypes: [Ingress, Egress]}";
    let cases = [
        (
            "Deployment/capable",
            deployment("capable", "", ""),
            deployment("capable", "", "securityContext: {capabilities: {add: [NET_RAW]} },"),
        ),
        ("Deployment/host", deployment("host", "", ""), deployment("host", "hostNetwork: true,", "")),
        (
            "Deployment/mount",
            deployment("mount", "", ""),
            deployment("mount", "volumes: [{name: a, hostPath: {path: /} }],", ""),
        ),
        (
            "Deployment/privileged",
            deployment("privileged", "", ""),
            deployment("privileged", "", "securityContext: {privileged: true},"),
        ),
        (
            "Deployment/root",
            deployment("root", "securityContext: {runAsNonRoot: true},", ""),
            deployment("root", "", ""),
        ),
        ("NetworkPolicy/deny", network("deny", deny), String::new()),
        (
            "NetworkPolicy/port",
            network("port", "{podSelector: {matchLabels: {a: a} }, ingress: [{ports: [{port: 80}]}]}"),
            network("port", "{podSelector: {matchLabels: {a: a} }, ingress: [{}]}"),
        ),
        (
            "NetworkPolicy/except",
            peer("except", "ipBlock: {cidr: 0.0.0.0/0, except: [192.0.2.1/32]}"),
            peer("except", "ipBlock: {cidr: 0.0.0.0/0}"),
        ),
        (
            "NetworkPolicy/block",
            peer("block", "ipBlock: {cidr: 192.0.2.0/25}"),
            peer("block", "ipBlock: {cidr: 192.0.2.0/24}"),
        ),
        ("NetworkPolicy/pods", peer("pods", "podSelector: {matchLabels: {a: b} }"), peer("pods", "podSelector: {}")),
        ("NetworkPolicy/spaces", peer("spaces", "podSelector: {}"), peer("spaces", "namespaceSelector: {}")),
        (
            "PeerAuthentication/a",
            istio("PeerAuthentication", "a", "{mtls: {mode: STRICT} }"),
            istio("PeerAuthentication", "a", "{mtls: {mode: PERMISSIVE} }"),
        ),
        (
            "AuthorizationPolicy/a",
            istio("AuthorizationPolicy", "a", "{}"),
            istio("AuthorizationPolicy", "a", "{rules: [{}]}"),
        ),
        ("ClusterRole/escalating", role("escalating", "roles", "get"), role("escalating", "roles", "get, escalate")),
        ("ClusterRole/exec", role("exec", "pods", "create"), role("exec", "'*/exec'", "create")),
        ("ClusterRole/secret", role("secret", "pods", "get"), role("secret", "pods, secrets", "get")),
        ("ClusterRole/wild", role("wild", "secrets", "get"), role("wild", "'*'", "get")),
        ("Service/a", service("ClusterIP"), service("LoadBalancer")),
        ("ValidatingWebhookConfiguration/a", webhook("Fail"), webhook("Ignore")),
    ];
    let weakened = |old: &str, new: &str| -> Vec<String> {
        let findings = diff(&project, old, new, &["--format=json"]).findings("upgrade-weakens");
        assert!(findings.iter().all(|finding| finding["severity"] == "warning"));
        findings.iter().map(|finding| finding["object"].as_str().unwrap().to_owned()).collect()
    };
    let strong: String = cases.iter().map(|(_, strong, _)| strong.as_str()).collect();
    let weak: String = cases.iter().map(|(.., weak)| weak.as_str()).collect();
    let mut expected = cases.each_ref().map(|(name, ..)| *name);
    expected.sort();
    assert_eq!(weakened(&strong, &weak), expected);
    assert_eq!(weakened(&weak, &strong), [""; 0]);
    assert_eq!(weakened(&strong, &strong.replace("name: '", "name: 'new-")), [""; 0]);
    assert_eq!(weakened(&weak, &weak.replace("name: '", "name: 'new-")), [""; 0]);

    let allow = network("allow", "{podSelector: {}, ingress: [{ports: [{port: 80}]}]}");
    assert_eq!(weakened(&network("deny", deny), &(network("deny", deny) + &allow)), ["NetworkPolicy/allow"]);
    assert_eq!(weakened(&map("a", "a: b"), &allow), [""; 0]);
}

#[test]
fn a_fault_that_only_the_new_side_has_is_reported() {
    let project = need!(project());
    let (sound, refused) = (map("a", "a: b"), map("a", "a: 1"));
    assert_eq!(
        verdicts(&diff(&project, &sound, &refused, &["--format=json"]).exits(1)),
        ["error object-invalid ConfigMap/a"]
    );
    diff(&project, &refused, &(refused.clone() + &map("b", "a: b")), &["--strict"]).ok();
}

#[test]
fn a_required_field_that_is_new_gets_advice_that_works() {
    let project = Project::new();
    let with = |properties: Value, required: Value| {
        let mut crd = crate::support::yaml_documents(&crd("small")).remove(0);
        let status = json!({"type": "object", "properties": properties, "required": required});
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = status;
        crd.to_string()
    };
    let count = json!({"count": {"type": "integer"}});
    project.write("none.json", with(json!({}), json!([])));
    project.write("optional.json", with(count.clone(), json!([])));
    project.write("required.json", with(count, json!(["count"])));
    let run = project.run(&["diff", "none.json", "required.json"]).exits(1);
    run.says("just after the upgrade").says("drops the field").never_says("nothing is lost");
    project.run(&["diff", "optional.json", "required.json"]).exits(1).says("before upgrading");
}

#[test]
fn an_api_that_is_newer_than_the_default_version_is_not_removed() {
    let project = need!(project());
    let policy = |name: &str| object("admissionregistration.k8s.io/v1/MutatingAdmissionPolicy", name, "", "");
    let about_apis = |run: Run| run.findings("api-removed").iter().map(|it| it["severity"].clone()).collect::<Vec<_>>();
    assert_eq!(about_apis(diff(&project, &policy("a"), &policy("b"), &["--format=json"])), [""; 0]);
    assert_eq!(about_apis(diff(&project, "", &policy("a"), &["--format=json"]).says("1.36 or later")), ["warning"]);
    assert_eq!(about_apis(diff(&project, "", &policy("a"), &["--format=json", "--kube-version=1.33.0"])), ["error"]);
}

#[test]
fn a_long_comment_fits_and_says_what_it_leaves_out() {
    let project = need!(project());
    let maps = |text: &str| {
        (0..300).map(|index| map(&format!("m{index}"), &format!("a: {}", text.repeat(200)))).collect::<String>()
    };
    let old = maps("a") + &object("v1/Namespace", "zone", "", "");
    let comment = diff(&project, &old, &maps("b"), &["--format=markdown"]).exits(1).stdout;
    assert!(comment.len() < 65_000, "{}", comment.len());
    let open = comment.split("<details>").next().unwrap();
    assert!(
        open.lines().count() <= 15 && open.contains("Left out to fit one comment") && open.contains("To do:"),
        "{open}"
    );
    assert!(comment.contains("### error `upgrade-deletes`") && comment.contains("changed `ConfigMap/m99 in kiln`"));
    assert_eq!(comment.matches("<details>").count(), comment.matches("</details>").count());
}

#[test]
fn one_cause_is_said_once_and_lesser_findings_can_be_hidden() {
    let project = need!(project());
    let rules = "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}, {apiGroups: [''], resources: [nodes], verbs: [list]}]";
    let role = object("rbac.authorization.k8s.io/v1/ClusterRole", "a", "", rules);
    chart(
        &project,
        "old",
        &[("a.yaml", &(role + &map("a", "a: '{{ .Values.colour }}'"))), ("./values.yaml", "colour: red")],
    );
    chart(&project, "new", &[("a.yaml", &map("a", "a: b"))]);
    let run =
        |flags: &[&str]| project.run(&[&["diff", "old", "new", "--set=colour=blue", "--format=json"], flags].concat());
    assert_eq!(run(&[]).json()["rbac"].as_array().unwrap().len(), 1);
    assert_eq!(verdicts(&run(&[])), ["warning value-removed Chart/kiln"]);
    assert_eq!(run(&["--min-severity=error"]).json()["findings"], json!([]));
}
