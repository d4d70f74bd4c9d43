//! Checks of CRDs and custom resources.
