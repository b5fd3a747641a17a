use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use crate::Global;
use crate::show::text::{BAD, WARN, clean, paragraph};

/// Prints to stdout, as JSON or for a person, with colour only on a terminal.
#[derive(Clone, Copy)]
pub struct Output {
    pub(crate) json: bool,
    /// The answers are the demo's, so each headwarden command that they suggest gets `--demo`.
    pub(crate) demo: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, demo: false }
    }

    /// For a command that asks AWS itself, or with `--demo` the simulator.
    pub fn direct(global: &Global) -> Self {
        Self { json: global.json, demo: global.demo }
    }

    pub(crate) fn print<T: Serialize>(
        self,
        value: &T,
        show: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        let text =
            if self.json { serde_json::to_string_pretty(value)? + "\n" } else { show(value) };
        self.write(&text).map(drop)
    }

    /// `false` if the reader has gone, as `head` does. That is no error.
    pub fn write(self, text: &str) -> Result<bool> {
        let text = if self.demo && !self.json {
            &text.replace("$ headwarden ", "$ headwarden --demo ")
        } else {
            text
        };
        let mut stdout = anstream::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            written => Ok(written.map(|()| true)?),
        }
    }
}

/// Prints an error with its causes.
pub fn report(error: &anyhow::Error) {
    let lines: Vec<_> = format!("{error:#}").trim_end().lines().map(clean).collect();
    let _ = writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {}", lines.join("\n"));
}

pub fn warn(message: &str) {
    let (first, rest) = message.split_once('\n').unwrap_or((message, ""));
    let rest = String::from_iter(rest.lines().map(paragraph));
    let _ = write!(anstream::stderr(), "{WARN}warning:{WARN:#} {}\n{rest}", clean(first));
}
