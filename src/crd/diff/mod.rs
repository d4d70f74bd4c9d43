//! What changed between two sets of CRDs, and whom it breaks.
