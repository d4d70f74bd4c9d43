//! Structural schemas, and validation against them.
