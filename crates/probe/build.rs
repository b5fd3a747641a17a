//! Builds `ranks/`, the program that is sent to a job's nodes, and packs it for srun's environment.
//!
//! Cargo cannot yet depend on another package's program, so it is run again for that one.

use std::error::Error;
use std::fmt::Write as _;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;

/// Linux takes no variable of over 128 KiB.
const PIECE: usize = 120_000;

fn main() -> Result<(), Box<dyn Error>> {
    for path in ["src", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=ranks/{path}");
    }
    let (out, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    // Beside the profiles' own directories, so that it is built once for them all.
    let build_dir =
        out.ancestors().nth(4).ok_or("OUT_DIR is not in a target directory")?.join("ranks");
    let status = Command::new(env::var("CARGO")?)
        .args([
            "build",
            "--release",
            "--locked",
            "--manifest-path=ranks/Cargo.toml",
            "--target",
            &target,
        ])
        .arg("--target-dir")
        .arg(&build_dir)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .status()?;
    if !status.success() {
        return Err("ranks/ could not be built".into());
    }

    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    packer.write_all(&fs::read(build_dir.join(target).join("release/headwarden-ranks"))?)?;
    let mut table = String::from("&[");
    for (n, piece) in BASE64_STANDARD.encode(packer.finish()?).as_bytes().chunks(PIECE).enumerate()
    {
        write!(table, "(\"HEADWARDEN_PARCEL_{n:02}\", \"{}\"),", str::from_utf8(piece)?)?;
    }
    Ok(fs::write(out.join("parcel.rs"), table + "]")?)
}
