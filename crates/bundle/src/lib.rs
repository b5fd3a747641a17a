//! Gathers what a support case needs into one archive, without secrets.
//!
//! Whatever cannot be had is named in the archive, and stops nothing else.

mod head;
mod history;
mod redact;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use headwarden_wire as wire;
use jiff::Timestamp;
use serde::Serialize;
use tempfile::NamedTempFile;

pub use head::Head;
pub use history::{LISTS, List};
use redact::Redactor;

enum Content {
    Text(String),
    Json(serde_json::Value),
}

#[derive(Default)]
pub struct Bundle {
    files: BTreeMap<String, Content>,
    left_out: BTreeMap<String, String>,
    secrets: Vec<String>,
}

impl Bundle {
    /// Has these removed wherever they stand, even with nothing around them to show what they are.
    pub fn hide(&mut self, secrets: impl IntoIterator<Item = String>) {
        self.secrets.extend(secrets);
    }

    pub fn add_text(&mut self, name: &str, text: Result<String, impl Display>) {
        self.add(name, text.map(Content::Text).map_err(|why| format!("{why:#}")));
    }

    pub fn add_json(&mut self, name: &str, value: Result<impl Serialize, impl Display>) {
        let value = value.map_err(|why| format!("{why:#}"));
        let value = value.and_then(|it| serde_json::to_value(it).map_err(|why| why.to_string()));
        self.add(name, value.map(Content::Json));
    }

    fn add(&mut self, name: &str, content: Result<Content, String>) {
        match content {
            Ok(content) => drop(self.files.insert(name.to_owned(), content)),
            Err(why) => drop(self.left_out.insert(name.to_owned(), why)),
        }
    }

    /// Writes a .tar.gz that only its owner can read, whole or not at all, and never over a file.
    pub fn write(self, file: &Path, about: &str) -> io::Result<wire::Bundle> {
        let redactor = Redactor::new(self.secrets);
        let left_out = self.left_out.into_iter().map(|(name, why)| (name, redactor.text(&why)));
        let made = wire::Bundle {
            file: std::path::absolute(file)?,
            files: self.files.keys().cloned().collect(),
            left_out: left_out.collect(),
        };
        let texts = self.files.into_iter().map(|(name, content)| match content {
            Content::Text(text) => (name, redactor.text(&text)),
            Content::Json(value) => (name, format!("{:#}\n", redactor.json(value))),
        });

        let mut staged = NamedTempFile::new_in(made.file.parent().unwrap_or(file))?;
        let mut archive = tar::Builder::new(GzEncoder::new(&mut staged, Compression::default()));
        for (name, text) in
            [("README.txt".to_owned(), readme(about, &made))].into_iter().chain(texts)
        {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o600);
            header.set_mtime(Timestamp::now().as_second().unsigned_abs());
            archive.append_data(
                &mut header,
                format!("headwarden-bundle/{name}"),
                text.as_bytes(),
            )?;
        }
        archive.into_inner()?.finish()?;
        staged.as_file().sync_all()?;
        staged.persist_noclobber(&made.file)?;
        Ok(made)
    }
}

fn readme(about: &str, made: &wire::Bundle) -> String {
    let mut text = format!(
        "{about}\nWritten by headwarden {} at {:.0}. Secrets are replaced by ***.\n\
         Start with status.json, or with check.json where there is one.\n\nFiles\n",
        env!("CARGO_PKG_VERSION"),
        Timestamp::now()
    );
    text.extend(made.files.iter().map(|name| format!("  {name}\n")));
    text.extend((!made.left_out.is_empty()).then_some("\nLeft out\n"));
    text.extend(made.left_out.iter().map(|(name, why)| format!("  {name}: {why}\n")));
    text
}
