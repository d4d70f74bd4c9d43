//! Health checks and status.
