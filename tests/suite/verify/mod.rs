//! Checks of webhooks and certificates, and their reports.
