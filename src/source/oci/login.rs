//! Answers a registry's challenge: with the password itself, or with a token from the service that it names.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use anyhow::{Context, Result};
use regex::Regex;
use reqwest::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, StatusCode};
use url::Url;

use super::registry::{DOCUMENT_BYTES, Registry, json};
use crate::source::access::Credential;
use crate::source::http::{Answer, Call, redirected};
use crate::source::locked;
use crate::util::text::pattern;

/// The last `Authorization` that each repository asked for.
pub type Tokens = Mutex<HashMap<Url, HeaderValue>>;

impl Registry<'_> {
    pub(super) fn send(&self, mut call: Call, limit: u64) -> Result<Answer> {
        let fetcher = self.fetcher;
        call.negotiates_login = true;
        // Links and redirects can lead to other servers, which get no credential, and whose challenges go unanswered.
        let is_registry = |url: &Url| url.origin() == self.base.origin();
        if let Some(known) = locked(&fetcher.tokens).get(&self.base).filter(|_| is_registry(&call.url)) {
            call.headers.insert(AUTHORIZATION, known.clone());
        }
        let answer = fetcher.http.send(&call, limit, &fetcher.cache)?;
        if answer.status != StatusCode::UNAUTHORIZED || !is_registry(&call.url) || !is_registry(&answer.url) {
            return Ok(answer);
        }
        let Some(authorization) = self.log_in(&answer)? else { return Ok(answer) };
        locked(&fetcher.tokens).insert(self.base.clone(), authorization.clone());
        call.headers.insert(AUTHORIZATION, authorization);
        fetcher.http.send(&call, limit, &fetcher.cache)
    }

    pub(super) fn has_login(&self) -> bool {
        let credential =
            self.fetcher.http.access().and_then(|it| it.registry_credential(&self.reference.host, &self.base));
        credential.is_ok_and(|credential| credential.is_some())
    }

    fn log_in(&self, refusal: &Answer) -> Result<Option<HeaderValue>> {
        let credential = self.fetcher.http.access()?.registry_credential(&self.reference.host, &self.base);
        // A public chart needs no login, so a broken helper must not stand in its way.
        let credential = credential.unwrap_or_else(|error| {
            self.fetcher.context.warn(format!("going on without a login: {error:#}"));
            None
        });
        let mut challenges =
            refusal.headers.get_all(WWW_AUTHENTICATE).into_iter().filter_map(|text| text.to_str().ok());
        let credential = match (challenges.find_map(bearer_challenge), credential) {
            (Some(_), token @ Some(Credential::Token(_))) | (None, token) => token,
            (Some(challenge), credential) => Some(self.token(&challenge, credential)?),
        };
        credential.as_ref().map(Credential::header).transpose()
    }

    fn token(&self, challenge: &Challenge<'_>, credential: Option<Credential>) -> Result<Credential> {
        let realm = challenge.get("realm").context("the registry asks for a token, and does not say from where")?;
        let mut call = Call { negotiates_login: true, ..Call::new(Method::GET, redirected(&self.base, realm)?) };
        let scope = format!("repository:{}:{}", self.reference.path, if self.will_push { "pull,push" } else { "pull" });
        let scope = challenge.get("scope").copied().filter(|_| !self.will_push).unwrap_or(&scope);
        let mut fields = vec![("scope", scope)];
        fields.extend(challenge.get("service").map(|service| ("service", *service)));
        if let Some(Credential::RefreshToken(token)) = &credential {
            fields.extend([("grant_type", "refresh_token"), ("client_id", "crdpack"), ("refresh_token", token)]);
            let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
            call = Call { method: Method::POST, ..call }
                .with_body("application/x-www-form-urlencoded", form.as_bytes().into());
        } else {
            call.url.query_pairs_mut().extend_pairs(fields);
            if let Some(credential) = credential {
                call.headers.insert(AUTHORIZATION, credential.header()?);
            }
        }
        let granted: serde_json::Value =
            json(&self.fetcher.http.send(&call, DOCUMENT_BYTES, &self.fetcher.cache)?.success()?)?;
        let token =
            ["token", "access_token"].iter().find_map(|key| granted[key].as_str().filter(|token| !token.is_empty()));
        Ok(Credential::Token(token.context("the registry's token service gave no token")?.to_owned()))
    }
}

type Challenge<'a> = HashMap<String, &'a str>;

fn bearer_challenge(header: &str) -> Option<Challenge<'_>> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([A-Za-z_]+)=(?:"([^"]*)"|([^, ]+))"#));
    let (_, parameters) = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let pairs = PARAMETER.captures_iter(parameters).map(|found| found.extract::<2>().1);
    Some(pairs.map(|[name, value]| (name.to_lowercase(), value)).collect())
}
