//! HTTP servers and a registry on loopback.
