use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use headwarden_daemon::Error;
use headwarden_wire::ProblemDetails;

pub type Reply<T> = Result<Json<T>, Problem>;

#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into() }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn hidden(what: impl std::fmt::Display) -> Self {
        let why = format!("Slurm's PrivateData hides {what} from you, or is not known yet");
        Self::new(StatusCode::FORBIDDEN, why + "; use sudo or a read token")
    }

    pub fn not_an_operator() -> Self {
        Self::new(
            StatusCode::UNAUTHORIZED,
            "this needs an operator: use sudo on the head node, or send the token as a bearer token",
        )
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::Conflict(_) => StatusCode::CONFLICT,
            Error::TooOften(_) => StatusCode::TOO_MANY_REQUESTS,
            Error::Unavailable(_) | Error::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }
}

impl From<headwarden_store::Error> for Problem {
    fn from(error: headwarden_store::Error) -> Self {
        Error::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, detail } = self;
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        let body = Json(ProblemDetails { title, status: status.as_u16(), detail });
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, [(header::CONTENT_TYPE, "application/problem+json")], body)
            .into_response()
    }
}
