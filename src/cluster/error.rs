//! Tells an API server that says no from one that cannot be reached.

use std::fmt;

use http::StatusCode;

use super::overrides;
use crate::util::error::{Help, problem};

/// An API server's own reason for not doing something.
#[derive(Debug, Clone)]
pub struct Refusal {
    code: u16,
    pub message: String,
}

impl Refusal {
    /// The user lacks the right. Admission control answers with the same code when it dislikes the object.
    pub fn is_forbidden(&self) -> bool {
        let by_admission = ["denied the request", "denied request"].iter().any(|words| self.message.contains(words));
        self.code == StatusCode::FORBIDDEN && !by_admission
    }

    /// RBAC itself said no. Quotas and other built-in admission answer with the same code.
    pub fn lacks_rights(&self) -> bool {
        self.is_forbidden() && ["forbidden: User ", "attempting to grant"].iter().any(|it| self.message.contains(it))
    }

    pub fn is_invalid(&self) -> bool {
        self.code == StatusCode::UNPROCESSABLE_ENTITY
    }

    pub fn is_not_found(&self) -> bool {
        self.code == StatusCode::NOT_FOUND
    }

    /// The object has changed since it was read, or another field manager owns a field that an apply would change.
    pub fn is_conflict(&self) -> bool {
        self.code == StatusCode::CONFLICT
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

/// The API server's answer, if that is why a request failed.
pub fn refusal(error: &anyhow::Error) -> Option<&Refusal> {
    error.chain().find_map(|cause| cause.downcast_ref())
}

/// A proxy's refusal is not in the API server's form.
pub(super) fn of_answer(code: StatusCode, body: &[u8]) -> ::kube::Error {
    let plain = || ::kube::core::Status::failure(String::from_utf8_lossy(body).trim(), "");
    ::kube::Error::Api(serde_json::from_slice(body).unwrap_or_else(|_| plain()).with_code(code.as_u16()).boxed())
}

pub(super) fn explain(error: ::kube::Error, address: &str) -> anyhow::Error {
    const LOG_IN: &str = "log in to the cluster again, or choose another with --kube-context";
    match error {
        ::kube::Error::Api(status) if status.code == StatusCode::UNAUTHORIZED => {
            match overrides::given(overrides::TOKEN) {
                Some(_) => problem(
                    format!("the cluster at {address} does not accept the token"),
                    format!("give a valid one in Helm's --kube-token, or in {}", overrides::TOKEN),
                ),
                None => {
                    problem(format!("the cluster at {address} does not accept the kubeconfig's credentials"), LOG_IN)
                }
            }
        }
        ::kube::Error::Api(status) => {
            let refusal = Refusal { code: status.code, message: status.message };
            if !refusal.is_forbidden() {
                return refusal.into();
            }
            let denied = anyhow::Error::new(refusal).context("permission denied");
            let helped = Err::<std::convert::Infallible, _>(denied)
                .help("have that right granted, or choose a user who has it with --kube-context");
            let Err(error) = helped;
            error
        }
        // An auth provider's error repeats what its command printed, which may be a token.
        ::kube::Error::Auth(_) => problem(
            format!("cannot get credentials for the cluster at {address} from the kubeconfig's user"),
            format!("`kubectl version` shows why; {LOG_IN}"),
        ),
        error => unreachable(address, &anyhow::Error::new(error).root_cause().to_string()),
    }
}

/// For a client that cannot be built.
pub(super) fn of_settings(error: anyhow::Error, address: &str) -> anyhow::Error {
    match error.downcast() {
        Ok(error) => explain(error, address),
        Err(error) => unreachable(address, &error.to_string()),
    }
}

pub(super) fn unreachable(address: &str, cause: &str) -> anyhow::Error {
    problem(
        format!("cannot reach the cluster at {address}: {cause}"),
        "check that `kubectl version` reaches it, or choose another with --kubeconfig or --kube-context",
    )
}
