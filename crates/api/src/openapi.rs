//! The OpenAPI document: the routes' own descriptions, and what holds for them all.

use headwarden_wire::ProblemDetails;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, RefOr, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};

const TOKEN: &str = "token";

const ABOUT: &str = "Anyone may read, and only the holder of a token is shown text that was captured \
    from a log, file or command. Ids are opaque, and new fields and values may appear.";

const ERRORS: [(&str, &str); 5] = [
    ("400", "A parameter or a field is wrong."),
    ("401", "A token is needed, or this one is not the daemon's."),
    ("403", "The token's scope, the Host or the origin is not allowed."),
    ("404", "There is no such thing."),
    ("503", "The database or a source cannot be read."),
];

const ERRORS_OF_CHANGES: [(&str, &str); 2] =
    [("409", "Things are no longer as the caller saw them."), ("413", "The body is too large.")];

pub fn document() -> OpenApi {
    let mut document = crate::routes::all().into_openapi();
    document.info = Info::new("headwarden", env!("CARGO_PKG_VERSION"));
    document.info.description = Some(ABOUT.to_owned());
    let components = document.components.get_or_insert_default();
    components.schemas.insert(ProblemDetails::name().into(), ProblemDetails::schema());
    components.add_security_scheme(TOKEN, SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));

    let token = SecurityRequirement::new(TOKEN, [""; 0]);
    for item in document.paths.paths.values_mut() {
        if let Some(read) = &mut item.get {
            read.security
                .get_or_insert_with(|| vec![SecurityRequirement::default(), token.clone()]);
            add_answers(read, &ERRORS);
        }
        if let Some(change) = &mut item.post {
            change.security = Some(vec![token.clone()]);
            add_answers(change, &[&ERRORS[..], &ERRORS_OF_CHANGES].concat());
        }
    }
    document
}

fn add_answers(operation: &mut Operation, errors: &[(&str, &str)]) {
    let answers = &mut operation.responses.responses;
    if let Some(RefOr::T(success)) = answers.get_mut("200") {
        "Done.".clone_into(&mut success.description);
    }
    for (status, meaning) in errors {
        let body = Content::new(Some(Ref::from_schema_name(ProblemDetails::name())));
        let answer = ResponseBuilder::new().description(*meaning);
        answers
            .insert((*status).to_owned(), answer.content("application/problem+json", body).into());
    }
}
