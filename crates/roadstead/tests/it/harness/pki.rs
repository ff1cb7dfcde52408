//! Files and certificates for a test.

use std::path::Path;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use super::run;

/// A temporary directory. Its paths are strings, to be passed as flags.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("roadstead-test-").unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The path of a file in the directory.
    pub fn file(&self, name: &str) -> String {
        self.path().join(name).to_str().unwrap().into()
    }

    /// Writes a file, and returns its path.
    pub fn write(&self, name: &str, contents: &str) -> String {
        std::fs::write(self.file(name), contents).unwrap();
        self.file(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.file(name)).unwrap()
    }

    /// Runs the system's openssl here, for the forms of keys and certificates that people make with it.
    #[track_caller]
    pub fn openssl(&self, line: &str) -> String {
        run(Command::new("openssl").current_dir(self.path()).args(line.split_whitespace())).ok()
    }
}

/// A certificate with its P-256 key.
pub struct Certificate(CertifiedIssuer<'static, KeyPair>);

impl Certificate {
    /// A self-signed authority.
    pub fn authority(name: &str) -> Self {
        let mut params = params(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, new_key()).unwrap())
    }

    /// Issues a certificate for 127.0.0.1 and localhost.
    pub fn server(&self) -> Self {
        self.server_for(&["127.0.0.1", "localhost"])
    }

    /// Issues a certificate for these host names and addresses.
    pub fn server_for(&self, names: &[&str]) -> Self {
        let names = CertificateParams::new(names.iter().copied().map(String::from).collect::<Vec<_>>()).unwrap();
        self.issue("server", |params| params.subject_alt_names = names.subject_alt_names)
    }

    /// Issues a client certificate for a user in a group.
    pub fn user(&self, name: &str, group: &str) -> Self {
        self.issue(name, |params| params.distinguished_name.push(DnType::OrganizationName, group))
    }

    /// Issues any certificate.
    pub fn issue(&self, name: &str, change: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut params = params(name);
        change(&mut params);
        Self(CertifiedIssuer::signed_by(params, new_key(), &self.0).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn key_pem(&self) -> String {
        self.0.key().serialize_pem()
    }

    /// Writes `NAME.crt` and `NAME.key`, and returns their paths.
    pub fn write(&self, dir: &Scratch, name: &str) -> (String, String) {
        (dir.write(&format!("{name}.crt"), &self.pem()), dir.write(&format!("{name}.key"), &self.key_pem()))
    }
}

fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn params(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::ExplicitNoCa;
    params
}
