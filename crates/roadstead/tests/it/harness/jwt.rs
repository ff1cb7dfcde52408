//! Tokens that a test signs itself.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{self, EcdsaKeyPair, KeyPair, RsaKeyPair, RsaPublicKeyComponents};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use roadstead_model::{Value, json, value};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;

use super::{Certificate, Scratch};

/// A token's claims, unverified.
pub fn claims_of(token: &str) -> Value {
    json::parse(&BASE64.decode(token.split('.').nth(1).unwrap()).unwrap()).unwrap().value
}

/// A key that signs tokens.
pub struct TokenKey {
    pub id: String,
    /// The private key in PKCS#8.
    pub pem: String,
    pair: Pair,
}

enum Pair {
    Ec(EcdsaKeyPair),
    Rsa(RsaKeyPair),
}

impl TokenKey {
    pub fn ec(id: &str) -> Self {
        let pem = Certificate::authority(id).key_pem();
        let algorithm = &signature::ECDSA_P256_SHA256_FIXED_SIGNING;
        let pair = EcdsaKeyPair::from_pkcs8(algorithm, &der(&pem));
        Self { id: id.into(), pem, pair: Pair::Ec(pair.unwrap()) }
    }

    pub fn p521(id: &str) -> Self {
        let pem = Scratch::new().openssl("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521");
        let pair = EcdsaKeyPair::from_pkcs8(&signature::ECDSA_P521_SHA512_FIXED_SIGNING, &der(&pem));
        Self { id: id.into(), pem, pair: Pair::Ec(pair.unwrap()) }
    }

    pub fn rsa(id: &str) -> Self {
        let pem = Scratch::new().openssl("genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048");
        Self { id: id.into(), pair: Pair::Rsa(RsaKeyPair::from_pkcs8(&der(&pem)).unwrap()), pem }
    }

    /// The public key as a JSON Web Key.
    pub fn jwk(&self) -> Value {
        match &self.pair {
            Pair::Ec(pair) => {
                let point = &pair.public_key().as_ref()[1..];
                let (x, y) = point.split_at(point.len() / 2);
                let curve = if x.len() == 32 { "P-256" } else { "P-521" };
                value!({"kid": &self.id, "kty": "EC", "crv": curve, "x": BASE64.encode(x), "y": BASE64.encode(y)})
            }
            Pair::Rsa(pair) => {
                let RsaPublicKeyComponents::<Vec<u8>> { n, e } = pair.public_key().into();
                value!({"kid": &self.id, "kty": "RSA", "n": BASE64.encode(n), "e": BASE64.encode(e)})
            }
        }
    }

    /// Signs by ES256, ES512 or RS256.
    pub fn sign(&self, claims: &Value) -> String {
        let algorithm = match self.jwk()["crv"].str() {
            "P-256" => "ES256",
            "P-521" => "ES512",
            _ => "RS256",
        };
        self.sign_with(&value!({"alg": algorithm, "kid": &self.id}), claims)
    }

    /// Signs by PS256 if the header says so, and otherwise as [`sign`](Self::sign) does, whatever it says.
    pub fn sign_with(&self, header: &Value, claims: &Value) -> String {
        let (signed, random) =
            ([header, claims].map(|it| BASE64.encode(json::to_vec(it))).join("."), SystemRandom::new());
        let signature = match &self.pair {
            Pair::Ec(pair) => pair.sign(&random, signed.as_bytes()).unwrap().as_ref().to_vec(),
            Pair::Rsa(pair) => {
                let padding = if header["alg"] == "PS256" {
                    &signature::RSA_PSS_SHA256 as &dyn signature::RsaEncoding
                } else {
                    &signature::RSA_PKCS1_SHA256
                };
                let mut signature = vec![0; pair.public_key().modulus_len()];
                pair.sign(padding, &random, signed.as_bytes(), &mut signature).unwrap();
                signature
            }
        };
        format!("{signed}.{}", BASE64.encode(signature))
    }
}

fn der(pem: &str) -> Vec<u8> {
    PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes()).unwrap().secret_pkcs8_der().into()
}
