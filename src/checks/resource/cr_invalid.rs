//! `cr-invalid`: a custom resource that its CRD refuses or prunes.

use rayon::prelude::*;
use serde_json::Value;

use crate::checks::Release;
use crate::checks::crd::with_violations;
use crate::crd::Crd;
use crate::crd::schema::{self, Cause, Violation};
use crate::k8s::{Index, Lookup, Object, is_builtin};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text;

const ID: CheckId = CheckId::CrInvalid;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let ours: Vec<Crd<'_>> = release.crds().collect();
    let by_kind: Index<_, _> =
        ours.iter().copied().chain(Crd::among(release.existing)).map(|crd| (crd.resource_kind(), crd)).collect();
    let is_ours = |crd: &&Crd<'_>| release.objects.as_ptr_range().contains(&std::ptr::from_ref(crd.object()));
    let defining = |resource: &Object| by_kind.get(resource.kind()).iter().find(|crd| crd.defines(resource));
    let rendered = release.objects.par_iter().filter(|object| Crd::new(object).is_none()).map(|it| (it, defining(it)));
    let existing = release.existing.par_iter().map(|it| (it, defining(it).filter(is_ours)));
    let check = |(resource, crd): (&Object, Option<&Crd<'_>>)| match crd {
        // `crd-invalid` says all that there is to say.
        Some(crd) if crd.is_v1beta1() => Vec::new(),
        Some(crd) => Case { release, crd: *crd, resource }.findings(),
        None if is_builtin(resource.group()) => Vec::new(),
        None => misspelt_kind(release, resource, &ours).into_iter().collect(),
    };
    rendered.chain(existing).flat_map_iter(check).collect()
}

/// Whether it came from an API server, and so has been accepted once.
fn is_stored(resource: &Object) -> bool {
    resource.at(&["metadata", "uid"]).is_string()
}

struct Case<'a> {
    release: &'a Release<'a>,
    crd: Crd<'a>,
    resource: &'a Object,
}

impl Case<'_> {
    fn findings(&self) -> Vec<Finding> {
        let version = self.crd.version_named(self.resource.version()).filter(|version| version["served"] == true);
        let Some(version) = version else { return vec![self.unserved()] };
        let schema = &version["schema"]["openAPIV3Schema"];
        let violations = match is_stored(self.resource) {
            _ if schema.is_null() => Vec::new(),
            true => schema::validate(schema, &self.resource.value),
            false => schema::validate_resource(version, &self.resource.value),
        };
        let (refusals, rest): (Vec<_>, Vec<_>) = violations.into_iter().partition(Violation::is_refusal);
        let (pruned, unevaluated): (Vec<_>, Vec<_>) = rest.into_iter().partition(|it| it.cause == Cause::Pruned);
        [self.refused(&refusals), self.pruned(&pruned), self.unevaluated(&unevaluated)].into_iter().flatten().collect()
    }

    fn unserved(&self) -> Finding {
        let severity = if is_stored(self.resource) { Severity::Warning } else { Severity::Error };
        let message = format!("the {} CRD does not serve {}", self.resource.kind(), self.resource.api_version());
        let served: Vec<&str> = self.crd.served_versions().collect();
        Finding::new(severity, ID, self.resource.id(), message)
            .detail("serves", if served.is_empty() { "no version".to_owned() } else { served.join(", ") })
            .edit("write the resource in a version that is served")
            .at(self.release.site(self.resource, &["apiVersion"]))
            .at(self.release.locate(&self.crd, &["spec", "versions"]))
    }

    fn refused(&self, refusals: &[Violation]) -> Option<Finding> {
        let only_lacks_fields = !refusals.is_empty() && refusals.iter().all(|refusal| refusal.cause == Cause::Missing);
        let help = format!("correct the resource to fit {}", self.crd.id());
        if is_stored(self.resource) {
            self.finding(Severity::Warning, "this resource could not be created again", refusals, &help)
        } else if let Some(webhook) = only_lacks_fields.then(|| self.mutating_webhook()).flatten() {
            let lead = format!("the API server will refuse this resource unless {} completes it", webhook.id());
            self.finding(Severity::Warning, &lead, refusals, &help)
        } else {
            self.finding(Severity::Error, "the API server will refuse this resource", refusals, &help)
        }
    }

    fn pruned(&self, pruned: &[Violation]) -> Option<Finding> {
        if is_stored(self.resource) {
            let help = "move the data to a field that the new CRD has before installing it";
            self.finding(Severity::Error, "stored data will be pruned", pruned, help)
        } else {
            let help = "correct or remove the field: Helm 3 lets it be dropped, and Helm 4's server-side apply fails";
            self.finding(Severity::Warning, "a field will be pruned", pruned, help)
        }
    }

    fn unevaluated(&self, rules: &[Violation]) -> Option<Finding> {
        let help = "ask an API server, with `kubectl apply --dry-run=server`";
        self.finding(Severity::Note, "a rule was not evaluated", rules, help)
    }

    fn finding(&self, severity: Severity, lead: &str, violations: &[Violation], help: &str) -> Option<Finding> {
        let finding = Finding::new(severity, ID, self.resource.id(), format!("{lead}: {}", violations.first()?));
        let finding = if severity == Severity::Note || is_stored(self.resource) {
            finding.help(help)
        } else {
            finding.edit(help)
        };
        Some(with_violations(finding, self.release, self.resource, violations))
    }

    /// A webhook that sees the resource before it is validated, and was written for its group.
    fn mutating_webhook(&self) -> Option<&Object> {
        let takes_it = |rule: &Value| {
            rule["apiGroups"].texts().any(|group| group == self.crd.resource_group())
                && rule["resources"].texts().any(|plural| plural == "*" || plural == self.crd.plural())
        };
        self.release.all().filter(|object| object.kind() == "MutatingWebhookConfiguration").find(|configuration| {
            configuration.value["webhooks"].items().iter().flat_map(|webhook| webhook["rules"].items()).any(takes_it)
        })
    }
}

fn misspelt_kind(release: &Release<'_>, resource: &Object, crds: &[Crd<'_>]) -> Option<Finding> {
    let siblings = crds.iter().filter(|crd| crd.resource_group() == resource.group());
    let near = text::nearest(resource.kind(), siblings.map(|crd| crd.resource_kind()))?;
    let is_defined_elsewhere = is_stored(resource) || Crd::among(release.existing).any(|crd| crd.defines(resource));
    let message = format!("no CRD of the release defines the kind {} in {}", resource.kind(), resource.group());
    let finding = Finding::warning(ID, resource.id(), message).help(format!("did you mean `{near}`?"));
    (!is_defined_elsewhere).then(|| finding.at(release.site(resource, &["kind"])))
}
