//! A CRD's `spec.conversion`. Whether its webhook can be reached is the webhook checks' question.

use serde_json::Value;

use super::definition::check_identifier;
use super::{Violations, format};
use crate::k8s::trail::Trail;
use crate::k8s::{Lookup, names};

pub fn check(conversion: &Value, at: &Trail<'_>, found: &mut Violations) {
    if conversion.is_null() {
        return;
    }
    found.one_of(&at.key("strategy"), conversion["strategy"].text(), &["None", "Webhook"]);
    let (client, reviews) =
        (&conversion["webhook"]["clientConfig"], &conversion["webhook"]["conversionReviewVersions"]);
    let at = &at.key("webhook");
    if conversion["strategy"] == "Webhook" {
        check_client(client, &at.key("clientConfig"), found);
        check_review_versions(reviews.items(), &at.key("conversionReviewVersions"), found);
    } else if client.is_object() || !reviews.items().is_empty() {
        found.invalid(at, "needs `strategy: Webhook`");
    }
}

fn check_client(client: &Value, at: &Trail<'_>, found: &mut Violations) {
    match (client["url"].as_str(), client["service"].is_object()) {
        (Some(url), false) => check_url(url, &at.key("url"), found),
        (None, true) => check_service(&client["service"], &at.key("service"), found),
        _ => found.invalid(at, "must have exactly one of `url` and `service`"),
    }
    let bundle = client["caBundle"].text().replace(['\r', '\n'], "");
    if !bundle.is_empty() && !format::allows("byte", &bundle) {
        found.invalid(&at.key("caBundle"), "must be base64");
    }
}

fn check_url(url: &str, at: &Trail<'_>, found: &mut Violations) {
    let is_plain = |url: url::Url| {
        let extras = [Some(url.username()), url.password(), url.query(), url.fragment()];
        url.scheme() == "https" && extras.into_iter().flatten().all(str::is_empty)
    };
    if !url::Url::parse(url).is_ok_and(is_plain) {
        found.invalid(at, "must be an https URL without a user, a query or a fragment");
    }
}

fn check_service(service: &Value, at: &Trail<'_>, found: &mut Violations) {
    for field in ["name", "namespace"].into_iter().filter(|field| service[field].text().is_empty()) {
        found.missing(&at.key(field));
    }
    if service["port"].as_i64().is_some_and(|port| !(1..=65535).contains(&port)) {
        found.invalid(&at.key("port"), "must be from 1 to 65535");
    }
    let path = service["path"].text();
    let has_plain_segments = |path: &str| path.split_terminator('/').all(names::is_dns_subdomain);
    if !path.is_empty() && !path.strip_prefix('/').is_some_and(has_plain_segments) {
        found.invalid(&at.key("path"), "must start with `/` and have lower-case DNS names for segments");
    }
}

fn check_review_versions(versions: &[Value], at: &Trail<'_>, found: &mut Violations) {
    if !versions.iter().any(|version| version == "v1" || version == "v1beta1") {
        found.invalid(at, "must list v1 or v1beta1");
    }
    for (index, version) in versions.iter().enumerate() {
        check_identifier(version.text(), &at.index(index), found);
        if versions.iter().take(index).any(|earlier| earlier == version) {
            found.invalid(&at.index(index), "repeats an earlier version");
        }
    }
}
