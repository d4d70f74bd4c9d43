//! From an upstream release to an archive.
