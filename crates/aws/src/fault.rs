use std::error::Error;

use aws_sdk_sagemaker::error::{ProvideErrorMetadata, SdkError};
use headwarden_model::Fault;

/// Says what went wrong with `action`, an IAM action's name. Most of these codes are not modelled.
pub fn describe<E, R>(action: &str, error: &SdkError<E, R>) -> Fault
where
    E: Error + ProvideErrorMetadata + 'static,
    R: std::fmt::Debug + 'static,
{
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    let is_about = |word| causes.iter().any(|cause| cause.contains(word));
    let fault = match (error.code().unwrap_or_default(), error) {
        ("AccessDeniedException" | "AccessDenied" | "UnauthorizedOperation", _) => {
            Fault::denied(format!("{action} is denied; allow it in the IAM role"))
        }
        (
            "ExpiredToken"
            | "ExpiredTokenException"
            | "RequestExpired"
            | "UnrecognizedClientException"
            | "InvalidClientTokenId"
            | "InvalidSignatureException"
            | "AuthFailure",
            _,
        ) => Fault::denied(format!("AWS rejects the credentials for {action}")),
        ("ThrottlingException" | "Throttling" | "RequestLimitExceeded", _) => {
            Fault::unreachable(format!("{action} is throttled"))
        }
        ("ResourceNotFound", _) => {
            Fault::unreachable(format!("{action} finds no such cluster in this account and region"))
        }
        (_, SdkError::TimeoutError(_)) => Fault::unreachable(format!("{action} timed out")),
        (_, SdkError::DispatchFailure(_)) if is_about("credential") || is_about("identity") => {
            Fault::denied(format!("there are no AWS credentials for {action}"))
        }
        (_, SdkError::DispatchFailure(_)) => {
            Fault::unreachable(format!("cannot reach AWS for {action}"))
        }
        _ => Fault::unreachable(format!("{action} failed")),
    };
    fault.quoting(error.message().or(causes.last().map(String::as_str)).unwrap_or_default())
}
