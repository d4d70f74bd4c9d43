//! Turns what Helm and the API server say into findings, and tells a true fault from a gap in the rehearsal.

use std::sync::LazyLock;

use regex::Regex;

use super::controllers::SkippedHook;
use super::stand_ins::unserved_kinds;
use super::{RehearsedSide, Scene};
use crate::crd::{self, Crd};
use crate::k8s::rbac::Rbac;
use crate::k8s::{Lookup, Object, ObjectRef, is_builtin};
use crate::package::keeper;
use crate::report::{CheckId, Finding};
use crate::util::text::pattern;

/// What stands between the errors about two objects, up to the first words of the second.
static NEXT_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(\n\t\* )|( && |\n|, )(?:cannot patch|failed to|server-side apply failed|conflict occurred|resource mapping not|error validating)",
    )
});

/// Words of an error that a cluster would not give, or might not, and why.
const GAPS: [(&str, &str); 9] = [
    ("conversion webhook for", "it needs a conversion webhook, and no pod runs"),
    ("InvalidCABundle", "a controller may fill in this CA, and none runs"),
    ("timed out waiting", "Helm waited for something that only a controller does"),
    ("context deadline exceeded", "Helm waited for something that only a controller does"),
    ("must support resize", "whether a claim can grow depends on its StorageClass"),
    ("no PriorityClass with name", "the cluster may have this PriorityClass"),
    ("pod rejected: RuntimeClass", "the cluster may have this RuntimeClass"),
    ("failed to allocate IP", "which addresses a Service may take depends on the cluster"),
    ("provided port is not in the valid range", "which ports a Service may take depends on the cluster"),
];

/// Words of an error, and what to do about it.
const REMEDIES: [(&[&str], &str); 9] = [
    (
        &["Apply failed with"],
        "something else has set those fields: leave them out of the chart, or overwrite them with Helm's --force-conflicts",
    ),
    (&["violates PodSecurity"], "set what the message names with the chart's values"),
    (
        &["invalid ownership metadata"],
        "if the object should be this release's, run Helm once with --take-ownership; `rehearse` takes that flag too",
    ),
    (
        &["immutable", "updates to statefulset spec", "cannot change", "may not change"],
        "keep the old value of that field, or delete the object before the upgrade so that Helm creates it again",
    ),
    (
        &["rule cost exceeds budget", "total for entire OpenAPIv3 schema exceeds"],
        "give the lists, maps and strings that the rule reads a maxItems, maxProperties or maxLength",
    ),
    (
        &["undeclared reference"],
        "rewrite the rule without that name, or raise `kubeVersion` if all your clusters are new enough to have it",
    ),
    (
        &["no matches for kind", "field not declared in schema"],
        "use what this Kubernetes serves. For a custom resource, its CRD must be current first: Helm does not upgrade \
         crds/, nor wait for a CRD in templates/",
    ),
    (&["requires kubeVersion"], "choose a version that the chart supports, with --kube-version or `kubeVersion`"),
    (&["execution error at"], "do what the chart's message asks; values go in --set, -f or a profile"),
];

/// What a failed step is judged by.
pub struct FailedStep<'a> {
    pub side: &'a RehearsedSide<'a>,
    pub skipped: &'a [SkippedHook],
    /// The name of a Secret that waits for a controller to fill it.
    pub empty_secret: Option<&'a str>,
}

/// Helm's error, one part for each object that it is about.
pub fn causes(said: &str) -> Vec<&str> {
    let start = if said.starts_with("Error: ") { Some(0) } else { said.find("\nError: ").map(|at| at + 1) };
    let error = start.map_or(said, |start| &said[start + "Error: ".len()..]);
    let error = error.trim_start_matches("INSTALLATION FAILED: ").trim_start_matches("UPGRADE FAILED: ");
    let (mut parts, mut from) = (Vec::new(), 0);
    for separator in NEXT_ERROR.captures_iter(error).filter_map(|found| found.get(1).or(found.get(2))) {
        parts.push(error[from..separator.start()].trim());
        from = separator.end();
    }
    parts.push(error[from..].trim());
    // Such a part only introduces the next.
    parts.retain(|part| !part.ends_with("occurred:"));
    parts
}

/// One finding for each of Helm's errors. `failed` says what did not work.
pub fn of_helm(scene: &Scene<'_>, evidence: &FailedStep<'_>, failed: &str, said: &str) -> Vec<Finding> {
    let finding = |cause: &str| {
        let object = object_named_in(cause, &evidence.side.objects);
        let id = object.map_or(ObjectRef::other("Release", &evidence.side.options.name), |object| scene.id(object));
        let gap = known_gap(cause).map(str::to_owned).or_else(|| gap_in_step(scene, evidence, cause, object));
        let finding = verdict(id, failed, gap, cause).detail("helm", scene.shown(cause));
        let finding = match particular_remedy(evidence.side, cause, object) {
            Some(help) if finding.check == CheckId::RehearsalFailed => finding.help(help),
            _ => finding,
        };
        match object {
            Some(object) => finding.at(evidence.side.location(object, &[])),
            None => finding,
        }
    };
    causes(said).into_iter().map(finding).collect()
}

fn particular_remedy(side: &RehearsedSide<'_>, cause: &str, object: Option<&Object>) -> Option<&'static str> {
    let is_unknown_field = ["field not declared in schema", "unknown field"].iter().any(|words| cause.contains(words));
    if is_unknown_field && object.is_some_and(|object| is_builtin(object.group())) {
        return Some("correct the field, which is misspelt or misplaced; `crdpack verify` says where it belongs");
    }
    let renders_with_new_defaults = side.has_flag("--reuse-values") && side.render_error.is_none();
    (renders_with_new_defaults && is_in_template(cause)).then_some(crate::release::reused_values::HELP)
}

/// For what the server said to us.
pub fn of_server(scene: &Scene<'_>, object: &Object, failed: &str, said: &str) -> Finding {
    verdict(scene.id(object), failed, known_gap(said).map(str::to_owned), said).detail("server", scene.shown(said))
}

pub fn verdict(id: ObjectRef, failed: &str, gap: Option<String>, said: &str) -> Finding {
    if let Some(gap) = gap {
        return inconclusive(id, format!("{failed} here, but may not on a cluster"), gap);
    }
    let remedy = REMEDIES.iter().find(|(words, _)| words.iter().any(|word| said.contains(word)));
    Finding::error(CheckId::RehearsalFailed, id, failed)
        .help(remedy.map_or("correct what the message names, in the values or in the template", |(_, help)| help))
}

pub fn inconclusive(id: ObjectRef, message: impl Into<String>, because: impl Into<String>) -> Finding {
    Finding::warning(CheckId::RehearsalInconclusive, id, message)
        .detail("because", because)
        .help("give what is missing with --existing, if it is an object; otherwise try this step on a test cluster")
}

fn known_gap(said: &str) -> Option<&'static str> {
    GAPS.iter().find(|(words, _)| said.contains(words)).map(|(_, why)| *why)
}

fn object_named_in<'a>(cause: &str, objects: &'a [Object]) -> Option<&'a Object> {
    let position = |object: &Object| {
        let name = object.name();
        let forms = [format!("\"{name}\""), format!("/{name} "), format!("/{name};")];
        let named = forms.iter().filter_map(|form| cause.find(form)).min().filter(|_| !name.is_empty());
        // Helm names the file of a hook, and of what is in crds/.
        let is_alone = objects.iter().filter(|other| other.origin.file == object.origin.file).count() == 1;
        let by_file =
            (is_alone && !is_in_template(cause) && cause.contains(&object.origin.file)).then_some(cause.len());
        let kind = Regex::new(&format!(r"(?i)\b{}(e?s)?\b", regex::escape(object.kind())));
        named.filter(|_| kind.is_ok_and(|kind| kind.is_match(cause))).or(by_file)
    };
    let mentioned = objects.iter().filter(|it| cause.contains(it.name()) || cause.contains(&it.origin.file));
    // An error about a Deployment can name a Service of the same name further on.
    let rank =
        |object: &'a Object| Some(((position(object)?, cause.find(object.kind()).unwrap_or(usize::MAX)), object));
    mentioned.filter_map(rank).min_by_key(|(rank, _)| *rank).map(|(_, object)| object)
}

fn gap_in_step(scene: &Scene<'_>, evidence: &FailedStep<'_>, cause: &str, object: Option<&Object>) -> Option<String> {
    let is_custom = |api_version: &str| api_version.split_once('/').is_some_and(|(group, _)| !is_builtin(group));
    let about_custom_kind = object.is_some_and(|object| is_custom(object.api_version()))
        || unserved_kinds(cause).any(|(api_version, _)| is_custom(api_version));
    if about_custom_kind {
        let is_current = object.is_some_and(|object| scene.has_current_crd(evidence.side, object));
        let is_of_schema = !is_current && !cause.contains("invalid ownership metadata");
        return hook_that_writes_crds(evidence.side, evidence.skipped).filter(|_| is_of_schema);
    }
    let lacks_foreign_account = cause.contains("error looking up service account")
        && !evidence
            .side
            .objects
            .iter()
            .any(|it| it.is("", "ServiceAccount") && cause.contains(&format!("\"{}\" not", it.name())));
    if lacks_foreign_account {
        return Some("the cluster may have this ServiceAccount".to_owned());
    }
    other_version(scene, evidence.side, cause).or_else(|| unfilled_lookup(evidence, cause, object))
}

/// Such a hook may bring the CRD up to date before Helm needs it.
pub fn hook_that_writes_crds(side: &RehearsedSide<'_>, skipped: &[SkippedHook]) -> Option<String> {
    let rbac = Rbac::new(&side.objects, &side.options.namespace);
    let writes = crd::request_to(&["create", "update", "patch"]);
    let mut hooks = skipped.iter().map(|hook| &hook.object);
    let hook =
        hooks.find(|it| it.hooks().any(|event| event.starts_with("pre-")) && rbac.of_workload(it).allows(writes))?;
    Some(format!("the hook {} may write CRDs, and it did not run", hook.id()))
}

fn other_version(scene: &Scene<'_>, side: &RehearsedSide<'_>, cause: &str) -> Option<String> {
    let versions = scene.versions;
    let is_rendered =
        |(api_version, kind)| side.objects.iter().any(|it| it.api_version() == api_version && it.kind() == kind);
    // Helm reads the program's own version, even under emulation.
    let only_helm_differs = cause.contains("requires kubeVersion") || !unserved_kinds(cause).all(is_rendered);
    let may_be_too_new = ["undeclared reference", "field not declared in schema"].iter().any(|it| cause.contains(it));
    if only_helm_differs && side.render_error.is_none() {
        Some(format!("Helm renders for {}, the server's own version, and not for {}", versions.server, versions.wanted))
    } else if (versions.answering != versions.wanted && unserved_kinds(cause).next().is_some())
        || (versions.answering < versions.wanted && may_be_too_new)
    {
        Some(format!("Kubernetes {} answered, and not {}", versions.answering, versions.wanted))
    } else {
        None
    }
}

/// A template may read back what a controller has written. The keeper reads only what Helm and the server write.
fn unfilled_lookup(evidence: &FailedStep<'_>, cause: &str, object: Option<&Object>) -> Option<String> {
    let mut templates = evidence.side.chart.all_templates();
    let looks_up = templates.any(|(path, text)| !keeper::is_our_template(path) && text.contains("lookup "));
    let lacks_new_default = evidence.side.has_flag("--reuse-values") && cause.contains("<.Values.");
    if !looks_up || lacks_new_default || evidence.side.render_error.is_some() || cause.contains(keeper::TEMPLATE) {
        return None;
    }
    let is_crash = cause.contains("executing \"") && !cause.contains("execution error at");
    let holds_secret_data =
        |it: &Object| it.is("", "Secret") || (!it.webhook_clients().is_empty() && Crd::new(it).is_none());
    let empty = evidence.empty_secret.filter(|_| is_in_template(cause) || object.is_some_and(holds_secret_data));
    match empty {
        Some(name) => Some(format!("the chart reads objects back with `lookup`, and nothing has filled Secret/{name}")),
        None => {
            is_crash.then(|| "the chart reads objects back with `lookup`, and no controller has written to them".into())
        }
    }
}

fn is_in_template(cause: &str) -> bool {
    ["executing \"", "execution error at", "parse error"].iter().any(|words| cause.contains(words))
}

pub fn is_empty_secret(secret: &Object) -> bool {
    secret.value["data"].entries().all(|(_, value)| value.text().is_empty())
}
