//! Carrying local edits and version strings across an upstream release. No I/O.
