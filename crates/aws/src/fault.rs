use std::error::Error;

use aws_sdk_sagemaker::error::{ProvideErrorMetadata, SdkError};
use headwarden_model::Fault;
use headwarden_model::hyperpod::Call;

/// Says what went wrong with a call. Most of these codes are not modelled.
///
/// What is wrong with the credentials names no call, so that it is said once for them all.
pub fn describe<E, R>(call: Call, region: &str, error: &SdkError<E, R>) -> Fault
where
    E: Error + ProvideErrorMetadata + 'static,
    R: std::fmt::Debug + 'static,
{
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    let is_about = |word| causes.iter().any(|cause| cause.to_lowercase().contains(word));
    let missing =
        || Fault::missing(format!("{call} finds no such thing in {region} of this account"));
    let expired =
        || Fault::denied("the AWS credentials have expired; renew them, as with \"aws sso login\"");
    let fault = match (error.code().unwrap_or_default(), error) {
        (
            "AccessDeniedException"
            | "AccessDenied"
            | "UnauthorizedOperation"
            | "AuthorizationError",
            _,
        ) => {
            let is_repair =
                matches!(call, Call::BatchRebootClusterNodes | Call::BatchReplaceClusterNodes);
            let flag = if is_repair { " --allow-repair" } else { "" };
            Fault::denied(format!("{call} is denied; run \"headwarden iam-policy{flag}\""))
        }
        ("ExpiredToken" | "ExpiredTokenException" | "RequestExpired", _) => expired(),
        (
            "UnrecognizedClientException"
            | "InvalidClientTokenId"
            | "InvalidSignatureException"
            | "AuthFailure",
            _,
        ) => Fault::denied(format!(
            "AWS rejects the credentials; check them, the clock, and that the account may use {region}"
        )),
        ("ThrottlingException" | "Throttling" | "RequestLimitExceeded", _) => {
            Fault::unreachable(format!("{call} is throttled"))
        }
        ("ResourceNotFound" | "ResourceNotFoundException" | "InvalidInstanceType", _) => missing(),
        // A name that no cluster could have.
        ("ValidationException", _) if call == Call::DescribeCluster => missing(),
        (_, SdkError::TimeoutError(_)) => Fault::unreachable(format!("{call} timed out")),
        (_, SdkError::DispatchFailure(_)) if is_about("credential") || is_about("identity") => {
            if is_about("expired") {
                expired()
            } else {
                Fault::denied(
                    "there are no AWS credentials; pass --profile, or set them up as for the aws command",
                )
            }
        }
        (_, SdkError::DispatchFailure(_)) => {
            Fault::unreachable(format!("cannot reach AWS in {region} for {call}"))
        }
        _ => Fault::unreachable(format!("{call} failed")),
    };
    fault.quoting(error.message().or(causes.last().map(String::as_str)).unwrap_or_default())
}
