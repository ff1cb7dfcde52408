//! Client certificates for approved signing requests.

use aws_lc_rs::rand::SystemRandom;
use rcgen::{
    CustomExtension, ExtendedKeyUsagePurpose, IsCa, KeyUsagePurpose, SerialNumber, SigningKey, SubjectPublicKeyInfo,
};
use roadstead_control::{CertificateOrder, CertificateSigner};
use roadstead_model::time::SignedDuration;
use x509_parser::cri_attributes::ParsedCriAttribute;
use x509_parser::oid_registry::OID_X509_EXT_SUBJECT_ALT_NAME;
use x509_parser::prelude::{FromDer, X509CertificationRequest};

use super::authority::{Authority, set_validity};
use super::{Tls, pem};

/// How far behind a verifier's clock may be.
const BACKDATING: SignedDuration = SignedDuration::from_mins(5);
const ALTERNATIVE_NAMES: &[u64] = &[2, 5, 29, 17];
/// The place of the subject among the signed fields of a certificate (RFC 5280, section 4.1).
const SUBJECT_POSITION: usize = 5;

impl std::fmt::Debug for Tls {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Tls").finish_non_exhaustive()
    }
}

impl CertificateSigner for Tls {
    fn sign(&self, order: &CertificateOrder<'_>) -> Result<String, String> {
        let authority = Authority::of_cluster(&self.source.keys, &self.source.pki, order.now);
        issue(&authority, order).map_err(|error| error.to_string())
    }
}

/// Issues a client certificate. Only the request's subject, key and alternative names reach it.
fn issue(authority: &Authority<'_>, order: &CertificateOrder<'_>) -> Result<String, Box<dyn std::error::Error>> {
    let block = x509_parser::pem::Pem::iter_from_buffer(order.request).next().ok_or("the request is empty")??;
    let request = X509CertificationRequest::from_der(&block.contents)?.1.certification_request_info;
    let key = SubjectPublicKeyInfo::from_der(request.subject_pki.raw).map_err(|_| "the key's type is not supported")?;

    let mut params = rcgen::CertificateParams::default();
    set_validity(&mut params, order.now - BACKDATING, order.now + order.lifetime);
    let serial: [u8; 16] = aws_lc_rs::rand::generate(&SystemRandom::new()).map_err(|_| "no random numbers")?.expose();
    params.serial_number = Some(SerialNumber::from_slice(&serial));
    params.is_ca = IsCa::ExplicitNoCa;
    params.use_authority_key_identifier_extension = true;
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    params.key_usages.extend(order.digital_signature.then_some(KeyUsagePurpose::DigitalSignature));
    params.key_usages.extend(order.key_encipherment.then_some(KeyUsagePurpose::KeyEncipherment));
    let mut extensions = request.iter_attributes().flat_map(|attribute| match attribute.parsed_attribute() {
        ParsedCriAttribute::ExtensionRequest(asked) => &asked.extensions[..],
        _ => &[],
    });
    if let Some(names) = extensions.find(|extension| extension.oid == OID_X509_EXT_SUBJECT_ALT_NAME) {
        if !order.allows_alternative_names {
            return Err("this signer allows no subject alternative names".into());
        }
        params.custom_extensions.push(CustomExtension::from_oid_content(ALTERNATIVE_NAMES, names.value.to_vec()));
    }
    let issuer = authority.issuer();
    let draft = params.signed_by(&key, &issuer)?;
    Ok(pem::encode(&[with_subject(draft.der(), request.subject.as_raw(), issuer.key())?.into()]))
}

/// The certificate under another subject, signed again. rcgen's names hold each attribute once, and a user may be in
/// several groups.
fn with_subject(draft: &[u8], subject: &[u8], key: &impl SigningKey) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let split = |der: &[u8]| yasna::parse_der(der, |reader| reader.collect_sequence_of(|field| field.read_der()));
    let join = |fields: &[Vec<u8>]| {
        yasna::construct_der(|der| der.write_sequence(|out| fields.iter().for_each(|it| out.next().write_der(it))))
    };
    let [signed, algorithm, _] = <[_; 3]>::try_from(split(draft)?).expect("a certificate has three parts");
    let mut fields = split(&signed)?;
    fields[SUBJECT_POSITION] = subject.to_vec();
    let signed = join(&fields);
    let signature = key.sign(&signed)?;
    let signature = yasna::construct_der(|der| der.write_bitvec_bytes(&signature, signature.len() * 8));
    Ok(join(&[signed, algorithm, signature]))
}
