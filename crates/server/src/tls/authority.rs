//! The server's own certificate authorities: the cluster's, and the one that aggregated API servers trust.
//!
//! Only the keys are originals. Every certificate can be made again from them, and is when it is missing, damaged or
//! old. An authority keeps its name and key for good, so that renewing it cuts nobody off.

use std::path::Path;
use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, SerialNumber,
};
use roadstead_model::User;
use roadstead_model::time::{SignedDuration, Timestamp};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivatePkcs8KeyDer};

use super::pem;
use crate::StartError;
use crate::data_dir::{Durability, write_private};

const AUTHORITY_LIFETIME: SignedDuration = SignedDuration::from_hours(10 * 365 * 24);
const LEAF_LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);
/// How long before its end a certificate is replaced.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_hours(90 * 24);
/// How far behind a client's clock may be.
const BACKDATING: SignedDuration = SignedDuration::from_hours(24);

pub(super) const KEYS_FILE: &str = "keys.pem";

/// The secrets of a data directory. They share a file, so that a first start waits for the disk once.
pub(crate) struct Keys {
    authority: KeyPair,
    pub(super) service_accounts: KeyPair,
    /// The key of the front proxy's authority. It is separate from `authority`, which signs whatever name an approved
    /// request asks for.
    front_proxy: KeyPair,
}

impl Keys {
    /// Reads the keys, or makes them on a first start. Damaged keys are an error: new ones would invalidate every
    /// credential.
    pub fn open(pki: &Path) -> Result<Self, StartError> {
        let path = pki.join(KEYS_FILE);
        if !path.try_exists().map_err(|cause| StartError::file("read", &path, cause))? {
            return Self { authority: new_key()?, service_accounts: new_key()?, front_proxy: new_key()? }.save(&path);
        }
        let text = pem::read("key file", &path)?;
        let mut keys =
            PrivatePkcs8KeyDer::pem_slice_iter(text.as_bytes()).map(|der| KeyPair::try_from(&der.ok()?).ok());
        match (keys.next().flatten(), keys.next().flatten(), keys.next().flatten()) {
            (Some(authority), Some(service_accounts), Some(front_proxy)) => {
                Ok(Self { authority, service_accounts, front_proxy })
            }
            _ => {
                let advice = "it is damaged; restore it, or delete it to void every certificate and token made so far";
                Err(StartError::malformed("key file", &path, advice))
            }
        }
    }

    fn save(self, path: &Path) -> Result<Self, StartError> {
        let parts = [
            ("certificates", &self.authority),
            ("service account tokens", &self.service_accounts),
            ("the certificate for add-on API servers", &self.front_proxy),
        ];
        let text = parts.map(|(what, key)| format!("Signs {what}:\n{}", key.serialize_pem())).concat();
        write_private(path, &text, Durability::Original).map(|()| self)
    }
}

/// A certificate that the authority made.
pub(super) struct IssuedCertificate {
    pub der: CertificateDer<'static>,
    /// Its private key in PEM. Empty for the authority's own.
    pub key: String,
    pub renew_at: Timestamp,
}

impl IssuedCertificate {
    pub fn certificate(&self) -> String {
        pem::encode(std::slice::from_ref(&self.der))
    }
}

/// Makes certificates as of one instant.
pub(super) struct Authority<'a> {
    key: &'a KeyPair,
    /// The name of the authority's certificate file, and the end of its common name.
    name: &'static str,
    pki: &'a Path,
    pub now: Timestamp,
}

impl<'a> Authority<'a> {
    pub fn of_cluster(keys: &'a Keys, pki: &'a Path, now: Timestamp) -> Self {
        Self { key: &keys.authority, name: "ca", pki, now }
    }

    pub fn of_front_proxy(keys: &'a Keys, pki: &'a Path, now: Timestamp) -> Self {
        Self { key: &keys.front_proxy, name: "front-proxy-ca", pki, now }
    }

    /// The authority's own certificate, which is kept in a file.
    pub fn root(&self) -> Result<IssuedCertificate, StartError> {
        let path = self.pki.join(format!("{}.crt", self.name));
        if let Some(kept) = self.kept(&path) {
            return Ok(kept);
        }
        let der = self.root_params().self_signed(self.key)?.into();
        let root =
            IssuedCertificate { der, key: String::new(), renew_at: self.now + AUTHORITY_LIFETIME - RENEWAL_MARGIN };
        write_private(&path, &root.certificate(), Durability::Derived)?;
        Ok(root)
    }

    /// The administrator's client certificate, kept with its key in `admin.pem`.
    pub fn admin(&self) -> Result<IssuedCertificate, StartError> {
        let path = self.pki.join("admin.pem");
        let has_its_key =
            |kept: &IssuedCertificate| roadstead_outbound::pair(vec![kept.der.clone()], kept.key.as_bytes()).is_ok();
        let admin = match self.kept(&path).filter(has_its_key) {
            Some(kept) => kept,
            None => {
                let mut params = self.params("admin", LEAF_LIFETIME);
                params.distinguished_name.push(DnType::OrganizationName, User::MASTERS);
                self.leaf(params, ExtendedKeyUsagePurpose::ClientAuth)?
            }
        };

        // A key that is kept may be in a form that some clients cannot read.
        let text = admin.certificate() + &admin.key;
        if !std::fs::read_to_string(&path).is_ok_and(|present| present == text) {
            write_private(&path, &text, Durability::Derived)?;
        }
        Ok(admin)
    }

    /// A new client certificate.
    pub fn client(&self, name: &str) -> Result<IssuedCertificate, StartError> {
        self.leaf(self.params(name, LEAF_LIFETIME), ExtendedKeyUsagePurpose::ClientAuth)
    }

    /// A new serving certificate.
    pub fn serving(&self, names: Vec<String>) -> Result<IssuedCertificate, StartError> {
        let mut params = self.params("roadstead", LEAF_LIFETIME);
        params.subject_alt_names = CertificateParams::new(names)?.subject_alt_names;
        self.leaf(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// Whether this authority's key signed a certificate.
    pub fn signed(&self, der: &CertificateDer<'_>) -> bool {
        let algorithm = &aws_lc_rs::signature::ECDSA_P256_SHA256_ASN1;
        let key = aws_lc_rs::signature::UnparsedPublicKey::new(algorithm, self.key.public_key_raw());
        pem::parse(der).is_some_and(|it| key.verify(it.tbs_certificate.as_ref(), &it.signature_value.data).is_ok())
    }

    pub fn issuer(&self) -> Issuer<'_, &KeyPair> {
        Issuer::new(self.root_params(), self.key)
    }

    fn kept(&self, path: &Path) -> Option<IssuedCertificate> {
        let text = std::fs::read_to_string(path).ok()?;
        let der = pem::certificates(&text).ok()?.swap_remove(0);
        let certificate = pem::parse(&der)?;
        let renew_at = pem::not_after(&certificate).checked_sub(RENEWAL_MARGIN).ok()?;
        let is_current = certificate.validity().not_before.timestamp() <= self.now.as_second() && self.now < renew_at;
        let key = pem::key_for_clients(text.as_bytes()).unwrap_or_default();
        (is_current && self.signed(&der)).then_some(IssuedCertificate { der, key, renew_at })
    }

    fn leaf(
        &self,
        mut params: CertificateParams,
        usage: ExtendedKeyUsagePurpose,
    ) -> Result<IssuedCertificate, StartError> {
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![usage];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let der = params.signed_by(&key, &self.issuer())?.into();
        let key = pem::key_for_clients(key.serialize_pem().as_bytes()).expect("a new key is P-256");
        Ok(IssuedCertificate { der, key, renew_at: self.now + LEAF_LIFETIME - RENEWAL_MARGIN })
    }

    fn root_params(&self) -> CertificateParams {
        let mut params = self.params(&format!("roadstead-{}", self.name), AUTHORITY_LIFETIME);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign];
        // Pods and kubeconfigs keep it for long, so it must hold even if the clock is ahead while it is made.
        set_validity(&mut params, Timestamp::UNIX_EPOCH, self.now + AUTHORITY_LIFETIME);
        // The default derives from the key, which each renewal shares.
        params.serial_number = Some(SerialNumber::from(self.now.as_microsecond().unsigned_abs()));
        params
    }

    fn params(&self, name: &str, lifetime: SignedDuration) -> CertificateParams {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, name);
        set_validity(&mut params, self.now - BACKDATING, self.now + lifetime);
        params
    }
}

pub(super) fn set_validity(params: &mut CertificateParams, from: Timestamp, until: Timestamp) {
    let date = |at: Timestamp| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(at.as_second().max(0) as u64);
    (params.not_before, params.not_after) = (date(from), date(until));
}

fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
