//! Errors that carry a remedy, kept apart from the cause so that each is printed in its place.

use std::fmt;

/// A cause and what to do about it.
#[derive(Debug)]
struct Problem {
    cause: anyhow::Error,
    help: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)
    }
}

impl std::error::Error for Problem {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}

/// An error that is printed with a `help:` line.
pub fn problem(message: impl Into<String>, help: impl Into<String>) -> anyhow::Error {
    anyhow::Error::new(Problem { cause: anyhow::Error::msg(message.into()), help: help.into() })
}

/// Adds a remedy to an error. One that it already has wins, being closer to the cause.
pub trait Help<T> {
    fn help(self, help: impl Into<String>) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Help<T> for Result<T, E> {
    fn help(self, help: impl Into<String>) -> anyhow::Result<T> {
        self.map_err(|error| {
            let cause = error.into();
            match help_of(&cause) {
                Some(_) => cause,
                None => anyhow::Error::new(Problem { cause, help: help.into() }),
            }
        })
    }
}

pub fn help_of(error: &anyhow::Error) -> Option<&str> {
    error.chain().find_map(|cause| cause.downcast_ref::<Problem>()).map(|problem| problem.help.as_str())
}
