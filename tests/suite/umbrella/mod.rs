//! Umbrella charts.
