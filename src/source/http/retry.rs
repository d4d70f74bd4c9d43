//! Which failures are worth another try, and when.

use std::time::Duration;

use anyhow::{Result, anyhow};
use reqwest::blocking::Response;
use reqwest::header::RETRY_AFTER;
use url::Url;

use super::{header_text, registry_reason};
use crate::source::address::redacted;
use crate::util::context::Context;
use crate::util::error::{Help, problem};

const ATTEMPTS: u32 = 4;
/// As many as Helm makes. Our pauses between them are at least as long as its own.
const ATTEMPTS_IF_BUSY: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub enum Failure {
    /// The server answered that it cannot serve us now, and may have asked for a pause.
    Busy(anyhow::Error, Option<Duration>),
    /// The connection failed.
    Transient(anyhow::Error),
    Permanent(anyhow::Error),
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Permanent(error)
    }
}

impl Failure {
    pub fn of_request(error: reqwest::Error) -> Self {
        let (stalled, malformed) = (error.is_timeout(), error.is_builder());
        let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
        let help = match cause.as_str() {
            _ if stalled => return Self::Transient(anyhow!("timed out waiting for an answer")),
            _ if malformed => "check the address",
            text if text.contains("invalid peer certificate") => "if a private CA signed it, set CRDPACK_CA_FILE",
            text if text.contains("received fatal alert") => {
                "if the server wants a client certificate, name one under `hosts` in crdpack's config file"
            }
            text if text.contains("corrupt message") => "the server does not speak TLS; a registry needs --plain-http",
            _ => return Self::Transient(anyhow!(cause)),
        };
        Self::Permanent(problem(cause, help))
    }

    pub fn of_body(error: std::io::Error, received: u64) -> Self {
        let cause = anyhow::Error::new(error).root_cause().to_string();
        Self::Transient(anyhow!("the download was cut short after {received} bytes: {cause}"))
    }
}

pub fn unless_busy(response: Response) -> Result<Response, Failure> {
    if !matches!(response.status().as_u16(), 408 | 429 | 500 | 502..=599) {
        return Ok(response);
    }
    let pause = header_text(response.headers(), RETRY_AFTER).and_then(|text| retry_after(text, jiff::Timestamp::now()));
    let status = response.status();
    let reason = registry_reason(response).map(|reason| format!(": {reason}")).unwrap_or_default();
    Err(Failure::Busy(anyhow!("the server answered {status}{reason}"), pause))
}

/// Seconds, or an HTTP date.
fn retry_after(text: &str, now: jiff::Timestamp) -> Option<Duration> {
    text.trim().parse().ok().map(Duration::from_secs).or_else(|| {
        let at = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(at.duration_since(now).try_into().unwrap_or_default())
    })
}

pub fn with_retries<T>(context: &Context, url: &Url, attempt: impl Fn() -> Result<T, Failure>) -> Result<T> {
    let url = redacted(url.as_str());
    let mut made = 0;
    loop {
        made += 1;
        let (error, asked, attempts) = match attempt() {
            Ok(done) => return Ok(done),
            Err(Failure::Permanent(error)) => return Err(error.context(url)),
            Err(Failure::Busy(error, asked)) => (error, asked, ATTEMPTS_IF_BUSY),
            Err(Failure::Transient(error)) => (error, None, ATTEMPTS),
        };
        let pause = asked.unwrap_or(FIRST_PAUSE * 2u32.pow(made - 1));
        if pause > LONGEST_PAUSE {
            return Err(error.context(url)).help(format!("the server asks to try again in {} s", pause.as_secs()));
        }
        if made >= attempts {
            return Err(error.context(format!("{url} failed {made} times")))
                .help("check the address, the network and HTTPS_PROXY; CRDPACK_HTTP_TIMEOUT allows a slower server");
        }
        context.status("Retrying", format!("{url} in {:.1} s: {error}", pause.as_secs_f32()));
        std::thread::sleep(pause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2015-10-21T07:28:00Z".parse().unwrap();
        assert_eq!(retry_after("7", now), Some(Duration::from_secs(7)));
        assert_eq!(retry_after("Wed, 21 Oct 2015 07:28:30 GMT", now), Some(Duration::from_secs(30)));
        assert_eq!(retry_after("Wed, 21 Oct 2015 07:27:00 GMT", now), Some(Duration::ZERO));
        assert_eq!(retry_after("soon", now), None);
    }
}
