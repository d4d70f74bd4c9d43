//! The lifecycle of CRDs on a real API server.
