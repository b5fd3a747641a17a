//! The contents of config files, by their digest.
//!
//! A blob is deflated. An edit of a large file is stored as a delta from an earlier blob, its base. A base is always
//! whole, so reading takes two rows at most, and a damaged delta costs only itself.

use std::io::Read;

use flate2::Compression;
use flate2::read::{ZlibDecoder, ZlibEncoder};
use headwarden_slurm_conf::File;
use sqlx::SqliteConnection;

use crate::{Result, Store, delta};

/// A file that packs smaller than this is always stored whole, and so depends on no other row.
const SMALLEST_BASE: usize = 4096;

/// A damaged base costs its deltas too, so after this many the file is stored whole again.
const MOST_DELTAS: u32 = 31;

/// `None` if the blob is missing or damaged.
pub(crate) async fn read(db: &mut SqliteConnection, digest: &str) -> Result<Option<Vec<u8>>> {
    let query = sqlx::query_as(
        "SELECT blob.bytes, blob.packed, base.bytes
         FROM conf_blobs AS blob LEFT JOIN conf_blobs AS base ON base.digest = blob.base
         WHERE blob.digest = ?",
    );
    let row: Option<(Vec<u8>, bool, Option<Vec<u8>>)> =
        query.bind(digest).fetch_optional(db).await?;
    let bytes = row.and_then(|row| match row {
        (bytes, false, _) => Some(bytes),
        (whole, true, None) => inflate(&whole),
        (delta, true, Some(base)) => delta::apply(&inflate(&base)?, &inflate(&delta)?),
    });
    Ok(bytes.map(File::new).filter(|file| file.digest() == digest).map(|file| file.bytes))
}

/// Stores the contents of the file `name`, unless they are there and whole.
pub(crate) async fn write(
    db: &mut SqliteConnection,
    name: &str,
    digest: &str,
    bytes: &[u8],
) -> Result<()> {
    let query = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM conf_blobs WHERE digest = ?)");
    let is_stored: bool = query.bind(digest).fetch_one(&mut *db).await?;
    if !is_stored {
        pack(db, name, digest, bytes).await
    } else if read(db, digest).await?.is_none() {
        // Whole, since it may be a base, whose deltas this mends too.
        put(db, digest, &deflate(bytes)?, None).await
    } else {
        Ok(())
    }
}

/// As a delta where that pays.
async fn pack(db: &mut SqliteConnection, name: &str, digest: &str, bytes: &[u8]) -> Result<()> {
    if let Some((base_digest, packed_base)) = base_for(db, name).await?
        && packed_base.len() >= SMALLEST_BASE
        && let Some(base) = inflate(&packed_base)
    {
        let delta = deflate(&delta::between(&base, bytes))?;
        if delta.len() < packed_base.len() / 4 {
            return put(db, digest, &delta, Some(&base_digest)).await;
        }
    }
    put(db, digest, &deflate(bytes)?, None).await
}

/// The base of the file's newest packed blob, if it has room for another delta.
async fn base_for(db: &mut SqliteConnection, name: &str) -> Result<Option<(String, Vec<u8>)>> {
    let query = sqlx::query_as(
        "SELECT digest, bytes FROM conf_blobs AS whole
         WHERE digest = (
             SELECT coalesce(base, digest) FROM conf_files JOIN conf_blobs ON digest = blob
             WHERE name = ? AND packed ORDER BY version DESC LIMIT 1
         ) AND (SELECT count(*) FROM conf_blobs WHERE base = whole.digest) < ?",
    );
    Ok(query.bind(name).bind(MOST_DELTAS).fetch_optional(db).await?)
}

async fn put(
    db: &mut SqliteConnection,
    digest: &str,
    packed: &[u8],
    base: Option<&str>,
) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO conf_blobs (digest, bytes, packed, base) VALUES (?1, ?2, true, ?3)
         ON CONFLICT DO UPDATE SET bytes = ?2, packed = true, base = ?3",
    );
    Ok(query.bind(digest).bind(packed).bind(base).execute(db).await.map(drop)?)
}

fn deflate(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    let mut encoder = ZlibEncoder::new(bytes, Compression::default());
    encoder.read_to_end(&mut packed).map_err(sqlx::Error::Io)?;
    Ok(packed)
}

/// `None` if zlib's checksum does not fit.
fn inflate(packed: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    ZlibDecoder::new(packed).read_to_end(&mut bytes).ok().map(|_| bytes)
}

impl Store {
    /// Packs what an earlier release stored plainly, a blob at a time so that no other write waits long.
    pub(crate) async fn pack_plain_blobs(&self) -> Result<()> {
        let query = sqlx::query_as(
            "SELECT name, blob, min(version) AS first FROM conf_files
             WHERE blob IN (SELECT digest FROM conf_blobs WHERE base IS NULL AND NOT packed)
             GROUP BY blob ORDER BY first",
        );
        let plain: Vec<(String, String)> = query.fetch_all(&self.readers).await?;
        for (name, digest) in plain {
            let mut transaction = self.begin().await?;
            let query =
                sqlx::query_scalar("SELECT bytes FROM conf_blobs WHERE digest = ? AND NOT packed");
            let bytes: Option<Vec<u8>> =
                query.bind(&digest).fetch_optional(&mut *transaction.0).await?;
            if let Some(bytes) = bytes {
                pack(&mut transaction.0, &name, &digest, &bytes).await?;
            }
            transaction.commit().await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
