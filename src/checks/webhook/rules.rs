//! `webhook-rule-unmatched`: a rule names a resource or a version that the release's CRDs do not serve.

use serde_json::Value;

use crate::checks::chain::admission::converts;
use crate::checks::chain::{Chain, KnownObjects};
use crate::crd::Crd;
use crate::k8s::Lookup;
use crate::k8s::rbac::lists;
use crate::report::{CheckId, Finding};
use crate::util::text::{nearest, some_of};

const CHECK: CheckId = CheckId::WebhookRuleUnmatched;

struct RuleGap {
    key: &'static str,
    message: String,
    help: String,
}

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    let (cluster, object) = (chain.cluster, chain.caller.object);
    let is_ours = |group: &str| cluster.crds.by_group.get(group).iter().any(|crd| cluster.is_ours(crd.object()));
    let mut findings = Vec::new();
    for (index, webhook) in &chain.caller.webhooks {
        for (rule_index, rule) in webhook["rules"].items().iter().enumerate() {
            let is_defined = rule["apiGroups"].texts().any(|group| !cluster.crds.by_group.get(group).is_empty());
            let mut plurals: Vec<&str> = rule["resources"].texts().filter_map(|it| it.split('/').next()).collect();
            plurals.dedup();
            // Of a group that the release does not define, we do not know what is served.
            let gaps: Vec<RuleGap> = match (is_defined, rule["apiGroups"].texts().all(is_ours)) {
                (false, _) => misspelt_group(rule, &plurals, cluster).into_iter().collect(),
                (true, true) => plurals.into_iter().filter_map(|plural| gap(chain, webhook, rule, plural)).collect(),
                (true, false) => Vec::new(),
            };
            for gap in gaps {
                let at = cluster
                    .locate(object, &["webhooks", &index.to_string(), "rules", &rule_index.to_string(), gap.key]);
                let finding = Finding::warning(CHECK, object.id(), gap.message).at(at);
                findings.push(
                    finding
                        .detail("webhook", webhook["name"].text())
                        .edit_or(gap.help, "tell upstream, and allow this finding until a release corrects the rule"),
                );
            }
        }
    }
    findings
}

/// A group that is a slip away from that of a CRD which the rule names.
fn misspelt_group(rule: &Value, plurals: &[&str], cluster: &KnownObjects<'_>) -> Option<RuleGap> {
    const SLIPS: usize = 2;
    let mut groups =
        plurals.iter().flat_map(|plural| cluster.crds.by_plural.get(*plural)).map(|crd| crd.resource_group());
    groups.find_map(|meant| {
        // `x-k8s.io` is no misspelling of `k8s.io`: an API moves from one to the other.
        let is_near = |group: &&str| strsim::damerau_levenshtein(group, meant) <= SLIPS && !group.ends_with("k8s.io");
        let written = rule["apiGroups"].texts().find(is_near)?;
        let message = format!("this rule names the group {written}, which no CRD has");
        Some(RuleGap { key: "apiGroups", message, help: format!("did you mean `{meant}`?") })
    })
}

fn gap(chain: &Chain<'_>, webhook: &Value, rule: &Value, plural: &str) -> Option<RuleGap> {
    let crds = &chain.cluster.crds;
    let defined = || rule["apiGroups"].texts().flat_map(|group| crds.by_group.get(group)).copied();
    let named: Vec<Crd<'_>> = match plural {
        "*" => defined().collect(),
        _ => crds
            .by_plural
            .get(plural)
            .iter()
            .copied()
            .filter(|crd| lists(rule, "apiGroups", crd.resource_group()))
            .collect(),
    };
    let groups = some_of(rule["apiGroups"].texts(), 3);
    if named.is_empty() {
        let by_kind = defined().find(|crd| crd.resource_kind().eq_ignore_ascii_case(plural)).map(|crd| crd.plural());
        let help = match by_kind.or_else(|| nearest(plural, defined().map(|crd| crd.plural()))) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "remove it from the rule, or install its CRD".to_owned(),
        };
        let message = format!("this rule matches no `{plural}`: no CRD of {groups} has that plural");
        return Some(RuleGap { key: "resources", message, help });
    }
    let mut served: Vec<&str> = named.iter().flat_map(|crd| crd.served_versions()).collect();
    served.sort_unstable();
    served.dedup();
    // A rule may list more versions than are served, as long as it lists one that is.
    if served.iter().any(|version| lists(rule, "apiVersions", version)) {
        return named.iter().filter(|_| !converts(webhook)).find_map(|crd| bypass(chain, *crd));
    }
    // The API server converts a request even to a version that the CRD lists and no longer serves.
    let mut listed = named.iter().flat_map(|crd| crd.versions()).map(|version| version["name"].text());
    if converts(webhook) && listed.any(|version| lists(rule, "apiVersions", version)) {
        return None;
    }
    let versions = some_of(rule["apiVersions"].texts(), 3);
    Some(RuleGap {
        key: "apiVersions",
        message: format!("this rule names `{plural}` of {groups} in {versions}, which is not served"),
        help: format!("name a version that is served: {}", some_of(served, 5)),
    })
}

/// With `matchPolicy: Exact`, a served version that no rule of the configuration names gets past the webhook.
fn bypass(chain: &Chain<'_>, crd: Crd<'_>) -> Option<RuleGap> {
    let is_covered = |version: &&str| {
        chain.caller.object.value["webhooks"].items().iter().any(|webhook| {
            webhook["rules"].items().iter().any(|rule| {
                lists(rule, "apiGroups", crd.resource_group())
                    && rule["resources"]
                        .texts()
                        .filter_map(|it| it.split('/').next())
                        .any(|it| it == "*" || it == crd.plural())
                    && (converts(webhook) || lists(rule, "apiVersions", version))
            })
        })
    };
    let unchecked: Vec<&str> = crd.served_versions().filter(|version| !is_covered(version)).collect();
    (!unchecked.is_empty()).then(|| RuleGap {
        key: "apiVersions",
        message: format!(
            "with `matchPolicy: Exact`, `{}` in {} get past this webhook",
            crd.plural(),
            some_of(unchecked, 3)
        ),
        help: "set `matchPolicy: Equivalent`, or name every version that is served".to_owned(),
    })
}
