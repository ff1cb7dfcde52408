//! Verifies RSASSA-PSS signatures with SHA-256 and a salt of any length, as in sections 8.1.2 and 9.1.2 of RFC 8017.
//!
//! A kubelet signs with the longest salt that fits, and `aws-lc-rs` takes only one that is as long as the hash. All the
//! numbers here are public, so nothing needs to take constant time.

use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use x509_parser::num_bigint::BigUint;

/// The last byte of every encoded message.
const TRAILER: u8 = 0xbc;

/// Whether `signature` is this key's signature of `message`. Numbers are big-endian.
pub(super) fn verify(modulus: &[u8], exponent: &[u8], message: &[u8], signature: &[u8]) -> bool {
    let number = BigUint::from_bytes_be(signature);
    let divisor = BigUint::from_bytes_be(modulus);
    if signature.len() != modulus.len() || number >= divisor {
        return false;
    }

    let encoded = number.modpow(&BigUint::from_bytes_be(exponent), &divisor);
    let bits = divisor.bits() - 1;
    if encoded.bits() > bits {
        return false;
    }
    let mut bytes = encoded.to_bytes_le();
    bytes.resize(bits.div_ceil(8) as usize, 0);
    bytes.reverse();

    let Some((&TRAILER, rest)) = bytes.split_last() else { return false };
    let Some((masked, hash)) = rest.split_last_chunk::<SHA256_OUTPUT_LEN>() else { return false };
    let mut block: Vec<_> = masked.iter().zip(mask(hash)).map(|(byte, mask)| byte ^ mask).collect();
    if let Some(first) = block.first_mut() {
        *first &= 0xff >> (bits.next_multiple_of(8) - bits);
    }

    // The block is zeros, a one, and the salt.
    let zeros = block.iter().take_while(|byte| **byte == 0).count();
    let [1, salt @ ..] = &block[zeros..] else { return false };
    let salted = [&[0; 8], digest(&SHA256, message).as_ref(), salt].concat();
    digest(&SHA256, &salted).as_ref() == hash
}

/// The mask generation function MGF1.
fn mask(seed: &[u8]) -> impl Iterator<Item = u8> {
    (0..u32::MAX).flat_map(move |counter| digest(&SHA256, &[seed, &counter.to_be_bytes()].concat()).as_ref().to_vec())
}
