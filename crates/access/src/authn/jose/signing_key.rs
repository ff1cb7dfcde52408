//! The key that signs tokens.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use roadstead_model::{Value, json, value};
use rustls::SignatureScheme::{ECDSA_NISTP256_SHA256, ECDSA_NISTP384_SHA384, ECDSA_NISTP521_SHA512, RSA_PKCS1_SHA256};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::Signer;

use super::public_key::UNSUPPORTED;
use super::{PublicKey, encode, two_integers, widened};

pub struct SigningKey {
    pub public: PublicKey,
    /// rustls's wrapper of aws-lc, which reads PKCS#1 and SEC1 as well as PKCS#8.
    signer: Box<dyn Signer>,
}

impl SigningKey {
    pub fn new(der: &PrivateKeyDer<'_>) -> Result<Self, String> {
        let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(der).map_err(|_| UNSUPPORTED)?;
        let public = key.public_key().and_then(|info| PublicKey::from_der(&info));
        let signer =
            key.choose_scheme(&[RSA_PKCS1_SHA256, ECDSA_NISTP256_SHA256, ECDSA_NISTP384_SHA384, ECDSA_NISTP521_SHA512]);
        Ok(Self { public: public.ok_or(UNSUPPORTED)?, signer: signer.ok_or(UNSUPPORTED)? })
    }

    pub fn from_pem(text: &str) -> Result<Self, String> {
        Self::new(
            &PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|_| "it holds no unencrypted PEM private key")?,
        )
    }

    pub fn generate() -> Result<Self, String> {
        let key = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &aws_lc_rs::rand::SystemRandom::new());
        Self::new(&PrivateKeyDer::Pkcs8(key.map_err(|_| "the system gives no random numbers")?.as_ref().into()))
    }

    /// A token with these claims. It fails only if the system gives no random numbers.
    pub fn sign(&self, claims: &Value) -> Option<String> {
        let header = value!({"alg": self.public.algorithm(), "kid": &self.public.id});
        let signed = [&header, claims].map(|part| encode(json::to_vec(part))).join(".");
        let mut signature = self.signer.sign(signed.as_bytes()).ok()?;
        if let Some(width) = self.public.coordinate_bytes() {
            // TLS wraps ECDSA's two numbers in DER, and a token has them side by side.
            let [r, s] = two_integers(&signature)?.map(|number| widened(number, width));
            signature = [r?, s?].concat();
        }
        Some(format!("{signed}.{}", encode(signature)))
    }
}
