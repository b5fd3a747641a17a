//! Undoes compression and UTF-16, and refuses what is not text.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use infer::archive;
use liblzma::read::XzDecoder;

use super::ReadError;

pub(crate) type Stream<'a> = Box<dyn Read + Send + 'a>;

const SAMPLE_BYTES: u64 = 4096;

const ALWAYS_UNPACKED: u64 = 32 << 20;

/// A kind of file that holds text, and the command that gets the text out.
struct Packed {
    is_it: fn(&[u8]) -> bool,
    format: &'static str,
    command: &'static str,
}

const PACKED: [Packed; 4] = [
    Packed { is_it: archive::is_zip, format: "a zip archive", command: "unzip -p FILE" },
    Packed { is_it: archive::is_bz2, format: "compressed with bzip2", command: "bzcat FILE" },
    Packed { is_it: archive::is_tar, format: "a tar archive", command: "tar -xOf FILE" },
    Packed {
        is_it: |start| start.starts_with(b"LPKSHHRH"),
        format: "a systemd journal",
        command: "journalctl --file FILE",
    },
];

pub(crate) fn decode<'a>(stream: impl Read + Send + 'a) -> Result<Stream<'a>, ReadError> {
    let stream = unpacked(Box::new(stream))?;
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(stream);
    let (start, stream) = peek(Box::new(text));
    match PACKED.iter().find(|packed| (packed.is_it)(&start)) {
        Some(&Packed { format, command, .. }) => Err(ReadError::Packed { format, command }),
        None if is_binary(&start) => Err(ReadError::Binary),
        None => Ok(stream),
    }
}

/// The first bytes, and a stream that gives them again. An error keeps its place after them.
pub(crate) fn peek(mut stream: Stream<'_>) -> (Vec<u8>, Stream<'_>) {
    let mut start = Vec::new();
    let rest = match stream.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start) {
        Ok(_) => stream,
        Err(error) => Box::new(Failed(Some(error))),
    };
    (start.clone(), Box::new(Cursor::new(start).chain(rest)))
}

fn unpacked(stream: Stream<'_>) -> io::Result<Stream<'_>> {
    let ((start, stream), taken) = (peek(stream), Arc::<AtomicU64>::default());
    let packed = Counted(stream, taken.clone());
    // In gzip one line, repeated for ever, packs some 400 to 1. Only a run of one byte gets near 1,032.
    let (decoder, format, command, max_ratio): (Stream, _, _, _) = match () {
        () if archive::is_gz(&start) => {
            (Box::new(MultiGzDecoder::new(packed)), "gzip", "zcat", 600)
        }
        () if archive::is_xz(&start) => {
            (Box::new(XzDecoder::new_multi_decoder(packed)), "xz", "xzcat", 6000)
        }
        () if archive::is_zst(&start) => {
            (Box::new(zstd::Decoder::new(packed)?), "zstd", "zstdcat", 20_000)
        }
        () => return Ok(packed.0),
    };
    Ok(Box::new(Unpacking { decoder, format, command, max_ratio, taken, given: 0 }))
}

/// A stream, and how much has been read of it.
struct Counted<'a>(Stream<'a>, Arc<AtomicU64>);

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        self.1.fetch_add(bytes as u64, Ordering::Relaxed);
        Ok(bytes)
    }
}

struct Unpacking<'a> {
    decoder: Stream<'a>,
    format: &'static str,
    command: &'static str,
    max_ratio: u64,
    taken: Arc<AtomicU64>,
    given: u64,
}

impl Read for Unpacking<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { format, command, max_ratio, .. } = *self;
        if self.given > ALWAYS_UNPACKED.max(self.taken.load(Ordering::Relaxed) * max_ratio) {
            return Err(io::Error::other(format!(
                "it unpacks to over {max_ratio} times its size, as a {format} bomb does; \
                 if you trust it, use \"{command} FILE | headwarden diagnose -\""
            )));
        }
        self.decoder.read(buffer).inspect(|bytes| self.given += *bytes as u64)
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
    fn zstd_and_xz_are_read_to_the_end_of_their_last_part() {
        let text = &b"one line\n"[..];
        for part in [zstd::encode_all(text, 3).unwrap(), liblzma::encode_all(text, 3).unwrap()] {
            let whole = part.repeat(2);
            assert_eq!(
                io::read_to_string(decode(&whole[..]).unwrap()).unwrap(),
                "one line\none line\n"
            );
            assert!(io::read_to_string(decode(&whole[..whole.len() - 4]).unwrap()).is_err());
        }
    }

    #[test]
    fn a_gzip_bomb_is_refused_and_a_log_that_repeats_itself_is_not() {
        assert!(unpack("a").unwrap_err().to_string().contains("gzip bomb"));
        assert_eq!(unpack("waiting for rank 17\n").unwrap(), 40_000_000);
    }
}
