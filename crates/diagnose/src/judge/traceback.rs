//! The Python traceback that a line ends, if it ends one.

use std::borrow::Cow;

use memchr::memmem;

use super::passage::Passage;
use super::prefix::writer;
use crate::read::Position;
use crate::{mask, pattern};

/// Deep frameworks have a hundred frames, and several ranks may print theirs at once.
const REACH: usize = 48 << 10;

const TOP: &str = "<module>";

/// A statement and its carets, with room for another thread's chatter.
const LINES_BETWEEN_FRAMES: usize = 10;

/// An exception's message may run over several lines.
const LINES_OF_A_MESSAGE: usize = 6;

pattern! {
    /// As Python prints it, and as rich does.
    FRAME = r#"File "([^"\n]+)", line (\d+)(?:, in (\S+))?|(\S+\.py):(\d+) in (\S+)"#
}

pattern!(
    EXCEPTION =
        r"(?-i:(?:Error|Exception|\b(?:[A-Z][a-z]+){2,}|\b(?:[a-z_]\w*\.)+[A-Z]\w+)(?::|\z))"
);
pattern! {
    /// NCCL's own line, which may land in the middle of another rank's traceback.
    OF_NCCL = r"\A\S+:\d+:\d+ \[\d+\] .{0,80}NCCL WARN"
}
pattern!(START = r"Traceback \(most recent call");
pattern!(HANDLED = r"During handling of the above");
pattern!(CAUSED = r"above exception was the direct cause");
pattern!(LIBRARY = r"(?:site|dist)-packages/|/lib(?:64)?/python|/bin/|\A<|\.px[id]\z|\.pyx\z");
pattern! {
    /// A server prints the exception of a request, and goes on serving.
    SERVER = r"-packages/(?:uvicorn/protocols|starlette|flask|werkzeug|tornado|gradio|aiohttp/web\w*|ipykernel|zmq)[/.]|/socketserver\.py"
}
pattern!(
    IGNORED =
        r"Exception ignored in|Error in atexit|--- Logging error ---|Error processing line \d+ of"
);
pattern!(WARNING = r"\d\d:\d\d:\d\d.{0,40}(?-i:\bWARNING\b)|^(?-i:WARNING):[\w.]+:");
pattern! {
    /// It cuts its own frames from the traceback that the program dies of.
    HYDRA = r"Error executing job with overrides"
}
pattern!(IN_MID_LINE = r"[\w,']Traceback \(most recent call last\):$");

/// Python has two buffers of 8 KiB.
const HELD_BACK_BYTES: u64 = 16 << 10;

/// The buffer of a shared file system is larger, and shows by a line that it has cut.
const HELD_BACK_BYTES_OF_A_CUT: u64 = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Traceback {
    /// The innermost file and line that are the user's own.
    pub place: Option<String>,
    /// The program that died of it. `None` if it was caught, or raised in a thread.
    pub script: Option<String>,
    /// So many bytes after it may be output from before it, which the program had held back.
    pub held_back: u64,
    pub printer: Option<Printer>,
    /// It led to another exception.
    pub is_chained: bool,
    /// The program had caught it, and the other exception is not said to be its result.
    pub is_handled: bool,
}

/// Who has printed a traceback that did not end the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Printer {
    /// It is dead, and the program may wait for it for ever.
    Thread,
    /// The user's own code, which may go on or give up.
    Handler,
    /// A server, Python at its exit, or a logger that calls it a warning.
    Survivor,
}

impl Printer {
    /// By the file of the outermost frame.
    fn at(file: &str) -> Option<Self> {
        match () {
            () if SERVER.is_match(file) => Some(Self::Survivor),
            () if file.ends_with("/threading.py") => Some(Self::Thread),
            () if LIBRARY.is_match(file) => None,
            () => Some(Self::Handler),
        }
    }
}

pub(super) fn within_reach(before: &[u8]) -> &[u8] {
    &before[before.len().saturating_sub(REACH)..]
}

impl Traceback {
    /// Far quicker than reading it.
    pub(super) fn may_reach_the_top(before: &[u8]) -> bool {
        memmem::find(within_reach(before), TOP.as_bytes()).is_some()
    }

    /// For line `n` of a passage, which comes after `before`.
    pub(super) fn of(before: &[u8], passage: &Passage, n: usize) -> Option<Self> {
        EXCEPTION.find(passage.line(n)).filter(|_| !OF_NCCL.is_match(passage.line(n)))?;
        let own = writer(passage.line(n));
        let is_own = |line: &&[u8]| own.is_none() || writer(line).is_none_or(|it| Some(it) == own);
        let above = Passage::new(within_reach(before), Position::default());
        let (mut found, mut outermost, mut gap) = (None::<Self>, Cow::default(), 0);
        let mut lines = (0..above.lines.len()).rev().map(|n| above.line(n)).filter(is_own);
        for line in lines.by_ref() {
            if let Some(groups) = FRAME.captures_iter(line).last() {
                let mut parts = groups
                    .iter()
                    .skip(1)
                    .flatten()
                    .map(|span| String::from_utf8_lossy(&line[span]));
                let (file, number, function) = (parts.next()?, parts.next()?, parts.next());
                let traceback = found.get_or_insert_default();
                if traceback.place.is_none() && !LIBRARY.is_match(file.as_bytes()) {
                    traceback.place = Some(mask(&format!("{file}:{number}")));
                }
                let is_runpy = function.as_deref() == Some("_run_module_as_main");
                traceback.held_back = if is_runpy { HELD_BACK_BYTES } else { 0 };
                // A syntax error has no function, and "python -m" starts in runpy.
                let is_top = function.is_none_or(|it| it == TOP);
                // NumPy prints the stack with its first frame on the heading's line, and goes on.
                let is_top = is_top && !START.is_match(line);
                if is_top || !file.contains("runpy") {
                    traceback.script = is_top.then(|| file.to_string());
                }
                (outermost, gap) = (file, 0);
            }
            if let Some(death) = found.as_mut().filter(|it| it.script.is_some())
                && IN_MID_LINE.is_match(line)
            {
                death.held_back = HELD_BACK_BYTES_OF_A_CUT;
            }
            gap += 1;
            if START.is_match(line) || gap > LINES_BETWEEN_FRAMES {
                break;
            }
        }
        let below = (n + 1..passage.lines.len()).map(|n| passage.line(n)).filter(is_own);
        let below = below.take(LINES_OF_A_MESSAGE).take_while(|it| !START.is_match(*it));
        let is_handled = below.clone().any(|it| HANDLED.is_match(it));
        let is_chained = is_handled || below.clone().any(|it| CAUSED.is_match(it));
        let found = found?;
        let printer = match lines.next() {
            Some(introduction) if IGNORED.is_match(introduction) => Some(Printer::Survivor),
            _ if found.script.is_some() || gap > LINES_BETWEEN_FRAMES => None,
            Some(introduction) if HYDRA.is_match(introduction) => None,
            Some(introduction) if WARNING.is_match(introduction) => Some(Printer::Survivor),
            _ => Printer::at(&outermost),
        };
        Some(Self { is_chained, is_handled, printer, ..found })
    }
}
