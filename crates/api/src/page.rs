//! The web page. Its files are in the binary, and are served as they were written.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),+ $(,)?) => { [$(($name, include_str!(concat!("../page/", $name)))),+] };
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = files![
        "index.html",
        "icon.svg",
        "frame.css",
        "parts.css",
        "map.css",
        "main.js",
        "api.js",
        "dialogs.js",
        "dom.js",
        "map.js",
        "parts.js",
        "plan.js",
        "words.js",
        "views/config.js",
        "views/events.js",
        "views/incidents.js",
        "views/nodes.js",
        "views/overview.js",
        "views/report.js",
        "views/runs.js",
    ];
    files.into_iter().fold(Router::new(), |router, (name, text)| {
        let path = if name == "index.html" { "/".to_owned() } else { format!("/page/{name}") };
        router.route(&path, get(async move || ([(header::CONTENT_TYPE, media_type(name))], text)))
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
