//! `webhook-rule-unmatched`: a rule names a resource or a version that the release's CRDs do not serve.

use serde_json::Value;

use crate::checks::chain::Chain;
use crate::crd::{self, Crd};
use crate::kube::Lookup;
use crate::report::{CheckId, Finding};
use crate::text::{nearest, some_of};

const CHECK: CheckId = CheckId::WebhookRuleUnmatched;

struct Gap {
    key: &'static str,
    message: String,
    help: String,
}

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    let (cluster, object) = (chain.cluster, chain.caller.object);
    let crds: Vec<Crd<'_>> = Crd::among(cluster.all(crd::GROUP, crd::KIND)).collect();
    let is_ours = |group: &str| crds.iter().any(|crd| crd.resource_group() == group && cluster.is_ours(crd.object()));
    let mut findings = Vec::new();
    for (index, webhook) in &chain.caller.webhooks {
        for (rule_index, rule) in webhook["rules"].items().iter().enumerate() {
            let in_groups = |crd: &Crd<'_>| rule["apiGroups"].texts().any(|group| group == crd.resource_group());
            let defined: Vec<Crd<'_>> = crds.iter().copied().filter(in_groups).collect();
            let mut plurals: Vec<&str> = rule["resources"].texts().filter_map(|it| it.split('/').next()).collect();
            plurals.dedup();
            // Of a group that the release does not define, we do not know what is served.
            let gaps: Vec<Gap> = match (defined.is_empty(), rule["apiGroups"].texts().all(is_ours)) {
                (true, _) => misspelt_group(rule, &plurals, &crds).into_iter().collect(),
                (false, true) => plurals.into_iter().filter_map(|plural| gap(rule, plural, &defined)).collect(),
                (false, false) => Vec::new(),
            };
            for gap in gaps {
                let at = cluster
                    .locate(object, &["webhooks", &index.to_string(), "rules", &rule_index.to_string(), gap.key]);
                let finding = Finding::warning(CHECK, object.id(), gap.message).at(at);
                findings.push(finding.detail("webhook", webhook["name"].text()).help(gap.help));
            }
        }
    }
    findings
}

/// A group that is a slip away from that of a CRD which the rule names.
fn misspelt_group(rule: &Value, plurals: &[&str], crds: &[Crd<'_>]) -> Option<Gap> {
    const SLIPS: usize = 2;
    let mut groups = crds.iter().filter(|crd| plurals.contains(&crd.plural())).map(|crd| crd.resource_group());
    groups.find_map(|meant| {
        // `x-k8s.io` is no misspelling of `k8s.io`: an API moves from one to the other.
        let is_near = |group: &&str| strsim::damerau_levenshtein(group, meant) <= SLIPS && !group.ends_with("k8s.io");
        let written = rule["apiGroups"].texts().find(is_near)?;
        let message = format!("this rule names the group {written}, which no CRD has");
        Some(Gap { key: "apiGroups", message, help: format!("did you mean `{meant}`?") })
    })
}

fn gap(rule: &Value, plural: &str, defined: &[Crd<'_>]) -> Option<Gap> {
    let named: Vec<Crd<'_>> = defined.iter().copied().filter(|crd| plural == "*" || crd.plural() == plural).collect();
    let groups = some_of(rule["apiGroups"].texts(), 3);
    if named.is_empty() {
        let by_kind =
            defined.iter().find(|crd| crd.resource_kind().eq_ignore_ascii_case(plural)).map(|crd| crd.plural());
        let help = match by_kind.or_else(|| nearest(plural, defined.iter().map(|crd| crd.plural()))) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "remove it from the rule, or install its CRD".to_owned(),
        };
        let message = format!("this rule matches no `{plural}`: no CRD of {groups} has that plural");
        return Some(Gap { key: "resources", message, help });
    }
    let mut served: Vec<&str> = named.iter().flat_map(|crd| crd.served_versions()).collect();
    served.sort_unstable();
    served.dedup();
    // A rule may list more versions than are served, as long as it lists one that is.
    if rule["apiVersions"].texts().any(|version| version == "*" || served.contains(&version)) {
        return None;
    }
    let versions = some_of(rule["apiVersions"].texts(), 3);
    Some(Gap {
        key: "apiVersions",
        message: format!("this rule names `{plural}` of {groups} in {versions}, which is not served"),
        help: format!("name a version that is served: {}", some_of(served, 5)),
    })
}
