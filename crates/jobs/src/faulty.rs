//! Which of a job's nodes a GPU hardware error in its output points to.

use headwarden_model::{Cause, Diagnosis, JobDetails, NodeName};

pub(crate) fn faulty_nodes(job: &JobDetails, diagnosis: &Diagnosis) -> Vec<NodeName> {
    let nodes = job.node_names();
    let is_hardware = diagnosis.cause() == Some(Cause::GpuHardware);
    if is_hardware && job.status.state.is_failure() && nodes.len() == 1 { nodes } else { vec![] }
}
