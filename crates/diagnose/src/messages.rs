//! The short texts that the daemon reads: status messages, health detections and fatal lines.

use headwarden_model::diagnosis::{Clue, Diagnosis, Finding};
use headwarden_model::{Captured, Cause};

use crate::{Inquiry, Rules, mask};

impl Rules {
    pub fn diagnose(&self, text: &str) -> Diagnosis {
        let mut inquiry = Inquiry::new(self);
        inquiry.read_text("-", text);
        inquiry.conclusion()
    }

    /// The likeliest finding whose cause begins with one of `kinds`.
    fn likeliest_of(&self, text: &str, kinds: &[&str]) -> Option<Finding> {
        let is_of_kind = |clue: &&Clue| {
            let cause: &str = clue.cause.into();
            kinds.iter().any(|kind| cause.starts_with(kind))
        };
        self.diagnose(text).findings.iter().find(is_of_kind).map(Finding::from)
    }

    /// Explains a cluster's FailureMessage, a failed instance's status message or a failed event.
    pub fn status_message(&self, message: &str) -> Finding {
        // It is quoted whole, since it names the instance and its type.
        let evidence = Captured::new(mask(message));
        // A message may also say why an instance is being replaced, which is no failure to provision.
        let kinds =
            ["aws.", "hyperpod.", "lifecycle.", "storage.", "slurm.config-", "slurm.accounting"];
        match self.likeliest_of(message, &kinds) {
            Some(finding) => Finding { evidence, ..finding },
            None if message.is_empty() => Finding {
                symptom: true,
                summary: "SageMaker gave no reason".to_owned(),
                advice: "Look for a lifecycle stream and for events of that instance.".to_owned(),
                ..unrecognised(evidence)
            },
            None => unrecognised(evidence),
        }
    }

    /// Explains what the health monitoring agent or a deep health check found.
    pub fn health_report(&self, report: &str) -> Finding {
        let evidence = Captured::new(mask(report));
        match self.likeliest_of(report, &["gpu.", "net.fabric"]) {
            Some(finding) => Finding { evidence, ..finding },
            None => Finding {
                cause: Cause::GpuHardware,
                rule: "health-agent-fault".to_owned(),
                symptom: false,
                summary: "the health monitoring agent found a fault".to_owned(),
                advice: "Read the agent's report in the evidence.".to_owned(),
                specific_advice: None,
                evidence,
            },
        }
    }

    /// Explains what a daemon logged as an error, or as it died.
    pub fn logged_error(&self, text: &str) -> Option<Finding> {
        self.diagnose(text).findings.first().map(Finding::from).filter(|finding| !finding.symptom)
    }

    /// Explains why a node was taken out of service. The built-in rules for jobs' output do not apply.
    pub fn node_reason(&self, reason: &str) -> Option<Finding> {
        let applies = |clue: &&Clue| {
            let is_sites = self.all.iter().any(|rule| rule.id == clue.rule && rule.is_sites);
            is_sites
                || !(<&str>::from(clue.cause).starts_with("job.") || clue.cause == Cause::Unknown)
        };
        // The second line is the reason as scontrol prints it, which some rules need.
        let diagnosis = self.diagnose(&format!("{reason}\nReason={reason}"));
        let finding = diagnosis.findings.iter().find(applies).map(Finding::from)?;
        Some(Finding { evidence: Captured::new(mask(reason)), ..finding })
    }

    /// The ids of the rules that take a line of `text`, whatever becomes of them in the ranking.
    pub(crate) fn sightings(&self, text: &str) -> Vec<&str> {
        let mut blocks = crate::read::Blocks::new(Box::new(text.as_bytes()));
        let tally = crate::scan::scan(self, &mut blocks, 1).tally;
        tally.0.into_keys().map(|rule| self.all[rule].id.as_str()).collect()
    }
}

fn unrecognised(evidence: Captured) -> Finding {
    Finding {
        cause: Cause::HyperpodProvisioning,
        rule: Finding::UNRECOGNISED.to_owned(),
        symptom: false,
        summary: "SageMaker gave a reason that no rule knows".to_owned(),
        advice: "Read SageMaker's message in the evidence.".to_owned(),
        specific_advice: None,
        evidence,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line is a rule, and a message in one of the forms that SageMaker is known to use.
    const MESSAGES: &str = "\
no-capacity We currently do not have sufficient capacity in the Availability Zone you requested
no-capacity Instance i-0abc failed to provision with the following error: \"Insufficient capacity\" Note that multiple instances may be impacted.
no-capacity Cannot provision requested instances
quota-exceeded The account-level service limit 'ml.g5.8xlarge for cluster usage' is 1 Instances, with current utilization of 1 Instances
lifecycle-failed Lifecycle scripts did not run successfully. Ensure the scripts exist in provided S3 path, are accessible, and run without errors.
lifecycle-failed Lifecycle scripts did not run successfully. To view lifecycle script logs, visit log group ‘/aws/x' and log stream ‘LifecycleConfig/g/i-0abc’.
lifecycle-failed Instance lifecycle script execution for EC2InstanceId i-0abc has Failed
lifecycle-failed Instance replacement failed: Lifecycle scripts did not run successfully.
lifecycle-timed-out Instance i-0abc failed to provision with the following error: \"Lifecycle scripts execution timed out.\"
lifecycle-timed-out Cluster creation failed: controller and login nodes did not become ready within the expected time
efa-check-failed Instance replacement failed: EFA health checks did not run successfully. Ensure that your VPC and security groups are properly configured
bootstrap-network Instance bootstrap failed due to network misconfiguration
interface-not-created Failed to create Customer ENI for instance in Cluster ml and IG gpu
config-drift Configuration drift detected.
config-drift Partition configuration mismatch detected.
config-drift Slurm configuration drift detected: partition ops is not declared
parameters-unwanted The LifeCycleConfig cannot include both a SLURM Orchestrator Config and a provisioning_parameters.json file simultaneously.
parameters-missing No provisioning_parameters.json found in LifeCycleScript S3 Path for controller group head
image-too-old Update required to use SlurmConfig in InstanceGroups
slurm-roles-invalid Cluster ml has no InstanceGroup with Controller node type.
database-secret EXTERNAL_DB_SECRET_FORMAT_INVALID
database-address EXTERNAL_DB_CONNECTION_FAILED
database-login EXTERNAL_DB_AUTH_FAILED
database-reused EXTERNAL_DB_CLUSTER_ID_MISMATCH
operation-failed Request to service failed. If failure persists after retry, contact customer support.
unrecognised-message Something new
unrecognised-message Replacing it, since a GPU has fallen off the bus";

    #[test]
    fn every_known_message_has_its_rule_and_is_quoted_whole() {
        let rules = Rules::built_in();
        for (rule, message) in MESSAGES.lines().filter_map(|line| line.split_once(' ')) {
            let finding = rules.status_message(message);
            assert_eq!((finding.rule.as_str(), finding.evidence.reveal()), (rule, message));
        }
    }
}
