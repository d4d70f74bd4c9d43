//! Fetching, pinning and publishing.
