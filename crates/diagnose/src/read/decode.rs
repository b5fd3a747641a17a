//! Undoes gzip and UTF-16, and refuses what is not text.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use infer::archive;

use super::ReadError;

pub(crate) type Stream<'a> = Box<dyn Read + Send + 'a>;

const SAMPLE_BYTES: u64 = 4096;

/// One line, repeated for ever, packs some 400 to 1. Only a run of one byte gets near deflate's 1,032.
const MAX_RATIO: u64 = 600;
const ALWAYS_UNPACKED: u64 = 32 << 20;

/// A kind of file that holds text, and the command that gets the text out.
struct Packed {
    is_it: fn(&[u8]) -> bool,
    format: &'static str,
    command: &'static str,
}

const PACKED: [Packed; 6] = [
    Packed { is_it: archive::is_zip, format: "a zip archive", command: "unzip -p FILE" },
    Packed { is_it: archive::is_xz, format: "compressed with xz", command: "xzcat FILE" },
    Packed { is_it: archive::is_zst, format: "compressed with zstd", command: "zstdcat FILE" },
    Packed { is_it: archive::is_bz2, format: "compressed with bzip2", command: "bzcat FILE" },
    Packed { is_it: archive::is_tar, format: "a tar archive", command: "tar -xOf FILE" },
    Packed {
        is_it: |start| start.starts_with(b"LPKSHHRH"),
        format: "a systemd journal",
        command: "journalctl --file FILE",
    },
];

pub(crate) fn decode<'a>(stream: impl Read + Send + 'a) -> Result<Stream<'a>, ReadError> {
    let (start, mut stream) = peek(Box::new(stream));
    if archive::is_gz(&start) {
        stream = Box::new(Unpacking(MultiGzDecoder::new(Counted(stream, 0)), 0));
    }
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(stream);
    let (start, stream) = peek(Box::new(text));
    match PACKED.iter().find(|packed| (packed.is_it)(&start)) {
        Some(&Packed { format, command, .. }) => Err(ReadError::Packed { format, command }),
        None if is_binary(&start) => Err(ReadError::Binary),
        None => Ok(stream),
    }
}

/// The first bytes, and a stream that gives them again. An error keeps its place after them.
fn peek(mut stream: Stream<'_>) -> (Vec<u8>, Stream<'_>) {
    let mut start = Vec::new();
    let rest = match stream.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start) {
        Ok(_) => stream,
        Err(error) => Box::new(Failed(Some(error))),
    };
    (start.clone(), Box::new(Cursor::new(start).chain(rest)))
}

/// A stream, and how much has been read of it.
struct Counted<'a>(Stream<'a>, u64);

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|bytes| self.1 += *bytes as u64)
    }
}

/// A gzip stream, and how much has come out of it.
struct Unpacking<'a>(MultiGzDecoder<Counted<'a>>, u64);

impl Read for Unpacking<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1 > ALWAYS_UNPACKED.max(self.0.get_ref().1 * MAX_RATIO) {
            return Err(io::Error::other(format!(
                "it unpacks to over {MAX_RATIO} times its size, as a gzip bomb does; \
                 if you trust it, use \"zcat FILE | headwarden diagnose -\""
            )));
        }
        self.0.read(buffer).inspect(|bytes| self.1 += *bytes as u64)
    }
}

struct Failed(Option<io::Error>);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

/// Random bytes are one tenth control characters. NULs say nothing: a log that several nodes
/// write, or that was truncated under its writer, has holes full of them.
fn is_binary(start: &[u8]) -> bool {
    let is_odd = |byte: &&u8| matches!(**byte, 1..=6 | 14..=26 | 28..=31);
    let odd = start.iter().filter(is_odd).count();
    odd >= 2 && odd * 25 > start.iter().filter(|byte| **byte != 0).count()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    /// Unpacks 40 MB of `text`, over and over.
    fn unpack(text: &str) -> io::Result<u64> {
        let mut member = GzEncoder::new(Vec::new(), Compression::best());
        member.write_all(text.repeat(1_000_000 / text.len()).as_bytes())?;
        io::copy(&mut decode(&member.finish()?.repeat(40)[..]).expect("text"), &mut io::sink())
    }

    #[test]
    fn a_gzip_bomb_is_refused_and_a_log_that_repeats_itself_is_not() {
        assert!(unpack("a").unwrap_err().to_string().contains("gzip bomb"));
        assert_eq!(unpack("waiting for rank 17\n").unwrap(), 40_000_000);
    }
}
