//! Comparing releases.
