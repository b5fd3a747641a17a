//! From a file as it was saved to blocks of plain text.

mod blocks;
mod decode;
mod escapes;

pub(crate) use blocks::{BLOCK_BYTES, Block, Blocks, OVERLAP, Position};
pub(crate) use decode::{decode, peek};
pub(crate) use escapes::blank_escapes;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is binary data, not a log")]
    Binary,
    #[error("it cannot be read as a flight recorder's dump: {0}")]
    Dump(&'static str),
    #[error("it is {format}, not a log; read it with \"{command} | headwarden diagnose -\"")]
    Packed { format: &'static str, command: &'static str },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
