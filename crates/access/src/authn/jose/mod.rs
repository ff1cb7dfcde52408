//! Signed JSON Web Tokens (RFC 7515 and 7519), with asymmetric keys only.
//!
//! The `jsonwebtoken` crate has no ES512, with which Kubernetes signs when its key is P-521.

mod public_key;
mod signing_key;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use roadstead_model::{Str, Value, json};
use x509_parser::der_parser::parse_der;

pub(super) use self::public_key::{ALGORITHMS, PublicKey};
pub(super) use self::signing_key::SigningKey;

/// The most bytes in a token. No longer one fits in a request's headers.
const MAX_TOKEN_BYTES: usize = 256 << 10;

/// A token that has been read but not verified.
pub(super) struct Jwt<'a> {
    pub text: &'a [u8],
    header: Value,
    pub claims: Value,
    signed: &'a [u8],
    signature: Vec<u8>,
}

impl<'a> Jwt<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (signed, signature) =
            str::from_utf8(text).ok().filter(|_| text.len() <= MAX_TOKEN_BYTES)?.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let object = |part| json::parse(&decode(part)?).ok().filter(|it| it.duplicates.is_empty()).map(|it| it.value);
        // `crit` lists extensions that a reader must understand, and we know none.
        let header = object(header).filter(|header| !header.has("crit"))?;
        Some(Self { text, header, claims: object(claims)?, signed: signed.as_bytes(), signature: decode(signature)? })
    }

    pub fn algorithm(&self) -> &str {
        self.header["alg"].str()
    }

    /// The id of the key that a token says it was signed with. Nothing else of the token is read.
    pub fn key_id_in(text: &[u8]) -> Option<Str> {
        let (header, _) = str::from_utf8(text).ok()?.split_once('.')?;
        Some(json::parse(&decode(header)?).ok()?.value["kid"].as_str()?.into())
    }

    /// Whether one of the keys signed it. If the token names a key, no other is tried.
    pub fn is_signed_by(&self, keys: &[PublicKey]) -> bool {
        let named = self.header["kid"].str();
        let mut candidates = keys.iter().filter(|key| named.is_empty() || key.id == named);
        candidates.any(|key| key.verifies(self.algorithm(), self.signed, &self.signature))
    }

    /// A claim that is one string or a list of them. `None` if it is something else.
    pub fn texts(&self, claim: &str) -> Option<Vec<Str>> {
        texts(&self.claims[claim])
    }

    /// A claim in Unix time, if the token has it.
    pub fn time(&self, claim: &str) -> Result<Option<i64>, String> {
        match self.claims[claim] {
            Value::Null => Ok(None),
            Value::Int(seconds) => Ok(Some(seconds)),
            Value::Float(seconds) => Ok(Some(seconds as i64)),
            _ => Err(format!("the claim {claim} is not a number")),
        }
    }

    /// The value of the credential id in a user's extras.
    pub fn credential_id(&self) -> Option<Str> {
        Some(self.claims["jti"].str()).filter(|id| !id.is_empty()).map(|id| format!("JTI={id}").into())
    }
}

/// One string, a list of them, or none. `None` for anything else.
pub(super) fn texts(value: &Value) -> Option<Vec<Str>> {
    match value {
        Value::Null => Some(Vec::new()),
        Value::Array(items) => items.iter().map(|item| item.as_str().map(Str::from)).collect(),
        single => Some(vec![single.as_str()?.into()]),
    }
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text).ok()
}

/// A DER sequence of two integers, as an RSA public key and an ECDSA signature both are.
fn two_integers(der: &[u8]) -> Option<[&[u8]; 2]> {
    let (_, sequence) = parse_der(der).ok()?;
    let [first, second] = sequence.as_sequence().ok()?.as_slice() else { return None };
    Some([first.as_slice().ok()?, second.as_slice().ok()?].map(without_leading_zeros))
}

fn without_leading_zeros(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|byte| **byte == 0).count()..]
}

/// A big-endian number at a fixed width, which it must not exceed.
fn widened(number: &[u8], width: usize) -> Option<Vec<u8>> {
    Some([&vec![0; width.checked_sub(number.len())?], number].concat())
}
