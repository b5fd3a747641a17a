//! The web page. Its files are in the binary, and are served as they were written.

use axum::Router;
use axum::http::header;
use axum::routing::get;
use rust_embed::Embed;

#[derive(Embed)]
#[folder = "page"]
struct Files;

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = Files::iter().filter_map(|name| Some((Files::get(&name)?.data, name)));
    files.fold(Router::new(), |router, (bytes, name)| {
        let path = if name == "index.html" { "/".to_owned() } else { format!("/page/{name}") };
        router.route(&path, get(async move || ([(header::CONTENT_TYPE, media_type(&name))], bytes)))
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}
