//! Makes sense of what AWS says about a cluster.

pub mod activity;
pub mod capacity;
pub mod cluster;
pub mod deep_check;
pub mod health_reports;
pub mod network;
