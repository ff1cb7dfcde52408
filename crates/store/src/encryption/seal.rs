//! A sealed payload: the byte `0x80`, the key's name behind its length, 32 random bytes, the ciphertext and its tag.
//!
//! Each write has an AES-256-GCM key of its own, which HKDF-SHA-256 derives from the secret and the random bytes. With one
//! key and random nonces, a secret would wear out after 2³² writes. The record's key is the associated data, so a value
//! cannot be passed off as another object's.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hkdf::{HKDF_SHA256, Prk, Salt};
use aws_lc_rs::rand::{SecureRandom, SystemRandom};

use crate::Key;
use crate::payload::{Strings, text, write_string};

/// The first byte of a sealed payload. No plain payload has this bit among its flags.
const MARKER: u8 = 0x80;
const SEED_BYTES: usize = 32;
const SALT: &[u8] = b"roadstead sealed record";

/// A secret, and the name by which records refer to it.
#[derive(Clone)]
pub struct SealingKey(Arc<SealingKeyInner>);

struct SealingKeyInner {
    name: String,
    /// What each of its records starts with.
    prefix: Vec<u8>,
    secret: Prk,
}

/// The parts of a sealed payload.
pub(crate) struct Sealed<'a> {
    pub key_name: &'a str,
    seed: &'a [u8; SEED_BYTES],
    ciphertext: &'a [u8],
}

impl<'a> Sealed<'a> {
    pub fn parse(stored: &'a [u8]) -> Option<Self> {
        let mut rest = Strings(stored.strip_prefix(&[MARKER])?);
        let key_name = text(rest.next()?);
        let (seed, ciphertext) = rest.0.split_first_chunk()?;
        Some(Self { key_name, seed, ciphertext })
    }
}

impl SealingKey {
    /// A key from a secret of 16, 24 or 32 random bytes. `None` for any other length.
    pub fn new(name: &str, secret: &[u8]) -> Option<Self> {
        let mut prefix = vec![MARKER];
        write_string(name, |bytes| prefix.extend(bytes));
        let parts = SealingKeyInner { name: name.into(), prefix, secret: Salt::new(HKDF_SHA256, SALT).extract(secret) };
        matches!(secret.len(), 16 | 24 | 32).then(|| Self(Arc::new(parts)))
    }

    /// Its name, which is stored in the clear.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How many bytes sealing adds.
    pub(super) fn overhead(&self) -> usize {
        self.0.prefix.len() + SEED_BYTES + AES_256_GCM.tag_len()
    }

    pub(crate) fn seal(&self, key: &Key, plain: &[u8]) -> Vec<u8> {
        let mut seed = [0; SEED_BYTES];
        SystemRandom::new().fill(&mut seed).expect("the system has random numbers");
        let mut sealed = Vec::with_capacity(plain.len() + self.overhead());
        for part in [&self.0.prefix[..], &seed, plain] {
            sealed.extend(part);
        }
        let in_place = &mut sealed[self.0.prefix.len() + SEED_BYTES..];
        let tag = self.cipher(&seed).seal_in_place_separate_tag(nonce(), bound_to(key), in_place);
        sealed.extend(tag.expect("a payload is far below AES-GCM's 64 GiB").as_ref());
        sealed
    }

    pub(super) fn open(&self, key: &Key, sealed: &Sealed<'_>) -> Option<Vec<u8>> {
        let mut plain = sealed.ciphertext.to_vec();
        let length = self.cipher(sealed.seed).open_in_place(nonce(), bound_to(key), &mut plain).ok()?.len();
        plain.truncate(length);
        Some(plain)
    }

    fn cipher(&self, seed: &[u8; SEED_BYTES]) -> LessSafeKey {
        let info = [&seed[..]];
        let derived = self.0.secret.expand(&info, &AES_256_GCM).expect("HKDF yields far more than one key");
        LessSafeKey::new(UnboundKey::from(derived))
    }
}

/// A constant nonce, which is safe because each derived key seals only one payload.
fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}

fn bound_to(key: &Key) -> Aad<Vec<u8>> {
    let mut bytes = Vec::new();
    key.write(&mut bytes);
    Aad::from(bytes)
}

/// Leaves out the secret.
impl fmt::Debug for SealingKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("SealingKey").field(&self.name()).finish_non_exhaustive()
    }
}
