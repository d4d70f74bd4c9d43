//! What Flux makes of a HelmRelease. No I/O.
