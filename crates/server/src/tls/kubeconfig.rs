//! The administrator's kubeconfig.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use roadstead_model::Value;
use rustls_pki_types::CertificateDer;
use x509_parser::prelude::GeneralName;

use super::authority::IssuedCertificate;
use super::pem;
use crate::StartError;
use crate::data_dir::{Durability, write_private};

const KEY_FIELD: &str = "client-key-data: ";

/// Writes the file, unless it still leads to this server: then a namespace or context that its user set stays.
pub(super) fn maintain(
    path: &Path,
    address: SocketAddr,
    serving: &CertificateDer<'_>,
    trust: &str,
    admin: &IssuedCertificate,
) -> Result<(), StartError> {
    let server = format!("server: https://{address}");
    let authority = format!("certificate-authority-data: {}", BASE64_STANDARD.encode(trust));
    let certificate = format!("client-certificate-data: {}", BASE64_STANDARD.encode(admin.certificate()));
    let key = format!("{KEY_FIELD}{}", BASE64_STANDARD.encode(&admin.key));
    let present = std::fs::read_to_string(path).unwrap_or_default();
    let holds = |wanted: &&String| present.lines().any(|line| line.trim() == *wanted);
    let fleet = format!("{server}/fleet");
    if [&server, &fleet, &authority, &certificate].iter().all(holds) {
        match present.lines().map(str::trim).find(|line| has_key_of(admin, line)) {
            Some(line) if line == key => return Ok(()),
            Some(line) => return write_private(path, &present.replace(line, &key), Durability::Derived),
            None => {}
        }
    }
    let name = other_name(serving, address.ip()).map(|name| format!("\n    tls-server-name: {}", Value::from(name)));
    let name = name.unwrap_or_default();
    let text = format!(
        "apiVersion: v1
kind: Config
current-context: roadstead
contexts:
- name: roadstead
  context:
    cluster: roadstead
    user: roadstead-admin
- name: fleet
  context:
    cluster: roadstead-fleet
    user: roadstead-admin
clusters:
- name: roadstead
  cluster:
    {server}{name}
    {authority}
- name: roadstead-fleet
  cluster:
    {fleet}{name}
    {authority}
users:
- name: roadstead-admin
  user:
    {certificate}
    {key}
"
    );
    write_private(path, &text, Durability::Derived)
}

/// Whether a line holds the administrator's key, in whichever form.
fn has_key_of(admin: &IssuedCertificate, line: &str) -> bool {
    let text = line.strip_prefix(KEY_FIELD).and_then(|data| BASE64_STANDARD.decode(data).ok());
    text.and_then(|text| pem::key_for_clients(&text)).is_some_and(|key| key == admin.key)
}

/// A name that the certificate is good for, if the address is not one.
fn other_name(serving: &CertificateDer<'_>, address: IpAddr) -> Option<String> {
    let certificate = pem::parse(serving)?;
    let names = &certificate.subject_alternative_name().ok()??.value.general_names;
    let names = names.iter().filter_map(|name| match *name {
        GeneralName::DNSName(host) => Some(host.replace('*', "roadstead")),
        GeneralName::IPAddress(octets) => {
            let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from)).ok().map(|ip| ip.to_string())
        }
        _ => None,
    });
    let names: Vec<String> = names.collect();
    if names.contains(&address.to_string()) { None } else { names.into_iter().next() }
}
