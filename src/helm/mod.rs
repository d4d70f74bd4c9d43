//! Charts as files, and the programs that render them.

pub mod chart;
pub mod render;
