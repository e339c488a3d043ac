//! Ids, secrets and digests.
//!
//! A write derives the id of what it creates from its request id. A retry then collides with the
//! first try's row, which makes the write idempotent without a table of seen requests.

mod typed;

use data_encoding::{BASE32_DNSSEC, HEXLOWER};
use sha2::{Digest, Sha256};

use crate::{Result, limits};

pub use typed::{DecisionId, GateId, GrantId, MachineId, Owner, ProjectId, RunId, SessionId};

const ID_BYTES: usize = 10;

/// A new id, such as `run-1f8s0c4bq2mh7d9k`.
pub fn random(prefix: &str) -> String {
    id(prefix, &rand::random::<[u8; ID_BYTES]>())
}

/// The id that `parts` always give.
pub fn derived(prefix: &str, parts: &[&str]) -> String {
    id(prefix, hash(parts).split_at(ID_BYTES).0)
}

/// The id that a request id and `parts` always give. It sorts as a request id that starts with the
/// time does, so that a large table's newest keys share their pages.
pub fn ordered(prefix: &str, request_id: &str, parts: &[&str]) -> String {
    let start = request_id.trim_start_matches("req-").chars().filter(char::is_ascii_alphanumeric);
    let start: String = start.take(8).collect();
    derived(&format!("{prefix}-{start}"), &[&[request_id], parts].concat())
}

/// A new request id, to be kept over the retries of one write. It starts with the time.
pub fn request_id() -> String {
    let [_, _, _, moment @ ..] = (crate::time::now() >> 14).to_be_bytes();
    random(&format!("req-{}", BASE32_DNSSEC.encode(&moment)))
}

/// The caller's request id, or a new one if it sent none.
pub fn request_id_or_new(given: &str) -> Result<String> {
    limits::check("the bytes in a request id", given, limits::NAME_BYTES)?;
    Ok(if given.is_empty() { request_id() } else { given.to_owned() })
}

/// A new secret with 256 random bits.
pub fn secret(prefix: &str) -> String {
    format!("{prefix}_{}", BASE32_DNSSEC.encode(&rand::random::<[u8; 32]>()))
}

/// The number that `bytes` always give, as a key where a text would take too much room.
pub fn number(bytes: &[u8]) -> i64 {
    Sha256::digest(bytes).first_chunk().copied().map_or(0, i64::from_be_bytes)
}

/// The SHA-256 of `parts`, in hex.
pub fn digest(parts: &[&str]) -> String {
    HEXLOWER.encode(&hash(parts))
}

fn id(prefix: &str, bytes: &[u8]) -> String {
    let mut id = String::with_capacity(prefix.len() + 1 + 2 * bytes.len());
    id.extend([prefix, "-"]);
    BASE32_DNSSEC.encode_append(bytes, &mut id);
    id
}

fn hash(parts: &[&str]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        // The length keeps ("ab", "c") apart from ("a", "bc").
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}
