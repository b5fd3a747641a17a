//! SageMaker, CloudWatch and EC2.

pub mod cluster_events;
pub mod controller_streams;
pub mod health_logs;
pub mod lifecycle_logs;
pub mod lifecycle_streams;
pub mod offerings;
mod pages;
pub mod sagemaker;
pub mod sagemaker_nodes;
