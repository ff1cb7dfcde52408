//! One certificate, and what can be told from it alone.

use std::ops::RangeInclusive;

use roadstead_model::time::Timestamp;
use x509_parser::asn1_rs::Tag;
use x509_parser::der_parser::parse_der;
use x509_parser::prelude::{
    ASN1Time, AttributeTypeAndValue, GeneralName, NameConstraints, ParsedExtension, X509Certificate, X509Extension,
    X509Name, X509Version,
};

use super::{Distrust, signature};

/// The extensions that affect verification, by the last arc of their OID below 2.5.29. One that cannot be parsed must
/// not pass for absent.
const DECISIVE_EXTENSIONS: [u8; 9] = [15, 17, 19, 30, 32, 33, 36, 37, 54];
/// 2.5.29, as DER spells it.
const STANDARD_EXTENSIONS: [u8; 2] = [0x55, 0x1d];

/// From when until when something holds.
pub type Validity = RangeInclusive<Timestamp>;

/// Which end of a connection shows a certificate.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    /// The caller.
    Client,
    /// The one who is called.
    Server,
}

/// Finds the contents of one extension.
macro_rules! extension {
    ($certificate:expr, $name:ident) => {
        $certificate.parsed.extensions().iter().find_map(|extension| match extension.parsed_extension() {
            x509_parser::prelude::ParsedExtension::$name(contents) => Some(contents),
            _ => None,
        })
    };
}
pub(super) use extension;

/// A well-formed certificate. That says nothing about who made it.
pub struct Certificate<'a> {
    pub(super) parsed: X509Certificate<'a>,
}

impl<'a> Certificate<'a> {
    /// Reads one in DER.
    pub fn parse(der: &'a [u8]) -> Result<Self, Distrust> {
        let Ok(([], parsed)) = x509_parser::parse_x509_certificate(der) else {
            return Err(Distrust::Malformed("malformed certificate"));
        };

        let oldest = if parsed.extensions().is_empty() { X509Version::V1 } else { X509Version::V3 };
        let fault = if !(oldest.0..=X509Version::V3.0).contains(&parsed.version().0) {
            "invalid version"
        } else if parsed.raw_serial().first().is_some_and(|byte| *byte >= 0x80) {
            "negative serial number"
        } else if parsed.signature != parsed.signature_algorithm {
            "inner and outer signature algorithm identifiers don't match"
        } else if parsed.extensions_map().is_err() {
            "certificate contains duplicate extension"
        } else if !parsed.extensions().iter().all(is_readable) {
            "malformed extension"
        } else if parsed.subject().iter_attributes().any(|attribute| text_of(attribute).is_none()) {
            "invalid RDNSequence"
        } else {
            return Ok(Self { parsed });
        };
        Err(Distrust::Malformed(fault))
    }

    /// Whom it is for.
    pub fn subject(&self) -> &X509Name<'_> {
        self.parsed.subject()
    }

    /// The subject's last common name, or `""`.
    pub fn common_name(&self) -> String {
        self.subject().iter_common_name().last().and_then(text_of).unwrap_or_default()
    }

    /// Its own dates.
    pub fn validity(&self) -> Validity {
        let dates = self.parsed.validity();
        let time = |it: ASN1Time| Timestamp::from_second(it.timestamp());
        time(dates.not_before).unwrap_or(Timestamp::MAX)..=time(dates.not_after).unwrap_or(Timestamp::MAX)
    }

    /// Requires that `issuer` may sign certificates, and has signed this one.
    pub fn check_issued_by(&self, issuer: &Certificate<'_>) -> Result<(), Distrust> {
        if !self.names_as_issuer(issuer) {
            return Err(Distrust::UnknownAuthority);
        }

        let is_too_old_to_say = issuer.parsed.version() != X509Version::V3;
        let key_may_sign = extension!(issuer, KeyUsage).is_none_or(|usage| usage.flags == 0 || usage.key_cert_sign());
        let outcome = if (issuer.parsed.is_ca() || is_too_old_to_say) && key_may_sign {
            signature::verify_certificate(&self.parsed, issuer.parsed.public_key())
        } else {
            Err("x509: invalid signature: parent certificate cannot sign this kind of certificate")
        };
        outcome.map_err(|cause| Distrust::NotSignedBy { authority: issuer.common_name(), cause })
    }

    pub(super) fn names_as_issuer(&self, issuer: &Certificate<'_>) -> bool {
        self.parsed.issuer().as_raw() == issuer.subject().as_raw()
    }

    /// Requires that it can be used at this time, wherever it stands in a path.
    pub(super) fn check_usable(&self, at: Timestamp) -> Result<(), Distrust> {
        if self.parsed.extensions().iter().any(|extension| extension.critical && !is_understood(extension)) {
            return Err(Distrust::CriticalExtension);
        }

        let (start, end) = self.validity().into_inner();
        match at {
            _ if at < start => Err(Distrust::Early(at, start)),
            _ if at > end => Err(Distrust::Expired(at, end)),
            _ => Ok(()),
        }
    }

    /// Whether it may be used for this purpose. A certificate that lists no purposes is good for all.
    pub(super) fn is_for(&self, purpose: Purpose) -> bool {
        extension!(self, ExtendedKeyUsage).is_none_or(|usage| match purpose {
            Purpose::Client => usage.any || usage.client_auth,
            Purpose::Server => usage.any || usage.server_auth,
        })
    }

    /// Its subject alternative names.
    pub(super) fn names(&self) -> &[GeneralName<'a>] {
        extension!(self, SubjectAlternativeName).map_or(&[], |names| &names.general_names)
    }

    /// Whether both stand for one party, as an authority and its cross-signed twin do.
    pub(super) fn is_same_party(&self, other: &Certificate<'_>) -> bool {
        self.subject().as_raw() == other.subject().as_raw()
            && self.parsed.public_key().raw == other.parsed.public_key().raw
            && self.names() == other.names()
    }
}

/// The value of one part of a name, in whichever of ASN.1's string types it is.
pub fn text_of(attribute: &AttributeTypeAndValue<'_>) -> Option<String> {
    let bytes = attribute.as_slice();
    match attribute.attr_value().tag() {
        // In practice this is Latin-1.
        Tag::T61String => Some(bytes.iter().copied().map(char::from).collect()),
        Tag::BmpString => {
            let (units, []) = bytes.as_chunks() else { return None };
            units.iter().map(|unit| char::from_u32(u16::from_be_bytes(*unit).into())).collect()
        }
        _ => attribute.as_str().ok().map(String::from),
    }
}

fn is_readable(extension: &X509Extension<'_>) -> bool {
    match extension.parsed_extension() {
        ParsedExtension::ParseError { .. } => {
            let arc = extension.oid.as_bytes().strip_prefix(&STANDARD_EXTENSIONS);
            !matches!(arc, Some([arc]) if DECISIVE_EXTENSIONS.contains(arc))
        }
        ParsedExtension::SubjectAlternativeName(names) => names.general_names.iter().all(|name| is_sound(name, 1)),
        ParsedExtension::NameConstraints(constraints) => {
            // The parser passes over a list that it cannot read.
            let read = [&constraints.permitted_subtrees, &constraints.excluded_subtrees].into_iter().flatten().count();
            let written = parse_der(extension.value).ok().and_then(|(_, it)| it.as_sequence().ok().map(Vec::len));
            read > 0 && written == Some(read) && bases(constraints).all(|name| is_sound(name, 2))
        }
        _ => true,
    }
}

/// Whether a name is well formed. An IP address has one part in a name, and two in a constraint, which has a mask too.
fn is_sound(name: &GeneralName<'_>, address_parts: usize) -> bool {
    match name {
        GeneralName::DNSName(text) | GeneralName::RFC822Name(text) | GeneralName::URI(text) => text.is_ascii(),
        GeneralName::IPAddress(bytes) => [4 * address_parts, 16 * address_parts].contains(&bytes.len()),
        GeneralName::Invalid(..) => false,
        _ => true,
    }
}

fn is_understood(extension: &X509Extension<'_>) -> bool {
    use GeneralName::{DNSName, IPAddress, RFC822Name, URI};

    let is_known = |name: &GeneralName<'_>| matches!(name, DNSName(_) | IPAddress(_) | RFC822Name(_) | URI(_));
    match extension.parsed_extension() {
        ParsedExtension::SubjectAlternativeName(names) => names.general_names.iter().any(is_known),
        ParsedExtension::NameConstraints(constraints) => bases(constraints).all(is_known),
        ParsedExtension::BasicConstraints(_)
        | ParsedExtension::CertificatePolicies(_)
        | ParsedExtension::CRLDistributionPoints(_)
        | ParsedExtension::ExtendedKeyUsage(_)
        | ParsedExtension::InhibitAnyPolicy(_)
        | ParsedExtension::KeyUsage(_)
        | ParsedExtension::PolicyConstraints(_)
        | ParsedExtension::PolicyMappings(_) => true,
        _ => false,
    }
}

fn bases<'c, 'a>(constraints: &'c NameConstraints<'a>) -> impl Iterator<Item = &'c GeneralName<'a>> {
    let subtrees = constraints.permitted_subtrees.iter().chain(&constraints.excluded_subtrees).flatten();
    subtrees.map(|subtree| &subtree.base)
}
