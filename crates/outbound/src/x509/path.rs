//! The search for a path from a certificate to a trusted one.

use std::cmp::Reverse;

use roadstead_model::time::Timestamp;
use rustls_pki_types::CertificateDer;

use super::certificate::extension;
use super::{Certificate, Distrust, Purpose, Validity, constraints, policies};

/// How many issuers one search may try. A peer chooses its intermediates, and can make them sign each other.
const MAX_ISSUERS_TRIED: usize = 100;

/// The certificates that are trusted for their own sake: authorities, or the very certificates that peers show.
#[derive(Debug)]
pub struct Roots(Vec<Root>);

#[derive(Debug)]
struct Root {
    subject: Box<[u8]>,
    der: CertificateDer<'static>,
}

impl Roots {
    /// Passes over the certificates that are malformed.
    pub fn new(certificates: impl IntoIterator<Item = CertificateDer<'static>>) -> Self {
        let root = |der: CertificateDer<'static>| {
            let subject = Certificate::parse(&der).ok()?.subject().as_raw().into();
            Some(Root { subject, der })
        };
        Self(certificates.into_iter().filter_map(root).collect())
    }

    /// Whether nobody is trusted.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Their subjects, in DER.
    pub fn subjects(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|root| &*root.subject)
    }

    /// Requires a sound path from `leaf` to a root, and returns the time during which that path holds.
    pub fn verify(
        &self,
        leaf: &Certificate<'_>,
        intermediates: &[CertificateDer<'_>],
        purpose: Purpose,
        at: Timestamp,
    ) -> Result<Validity, Distrust> {
        let intermediates: Vec<_> =
            intermediates.iter().map(|der| Certificate::parse(der)).collect::<Result<_, _>>()?;
        let mut search =
            PathSearch { roots: self, intermediates: &intermediates, purpose, at, tries: MAX_ISSUERS_TRIED };

        leaf.check_usable(at)?;
        if self.0.iter().any(|root| *root.der == *leaf.parsed.as_raw()) {
            return search.check_whole_path(&[leaf]);
        }
        search.climb(&[leaf])
    }
}

struct PathSearch<'a> {
    roots: &'a Roots,
    intermediates: &'a [Certificate<'a>],
    purpose: Purpose,
    at: Timestamp,
    tries: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum IssuerRole {
    Root,
    Intermediate,
}

impl PathSearch<'_> {
    /// Tries each way to go on from a path, which begins with the leaf.
    fn climb(&mut self, path: &[&Certificate<'_>]) -> Result<Validity, Distrust> {
        let top = *path.last().expect("a path has its leaf");
        let named = self.roots.0.iter().filter(|root| *root.subject == *top.parsed.issuer().as_raw());
        let roots: Vec<_> = named.filter_map(|root| Certificate::parse(&root.der).ok()).collect();
        let intermediates = self.intermediates.iter().filter(|it| top.names_as_issuer(it));

        let mut issuers: Vec<_> = roots.iter().map(|root| (IssuerRole::Root, root)).collect();
        issuers.extend(intermediates.map(|it| (IssuerRole::Intermediate, it)));
        // Of an authority and its renewal, the one that ends later lets a connection keep its user for longer.
        issuers.sort_by_key(|(role, issuer)| (*role, !has_key_id(top, issuer), Reverse(*issuer.validity().end())));

        let mut failure = Distrust::UnknownAuthority;
        for (role, issuer) in issuers {
            self.tries = self.tries.checked_sub(1).ok_or(Distrust::TooComplex)?;
            if path.iter().any(|below| below.is_same_party(issuer)) {
                continue;
            }
            match self.step(path, role, issuer) {
                Ok(validity) => return Ok(validity),
                Err(cause) if cause.rank() > failure.rank() => failure = cause,
                Err(_) => {}
            }
        }
        Err(failure)
    }

    fn step(
        &mut self,
        path: &[&Certificate<'_>],
        role: IssuerRole,
        issuer: &Certificate<'_>,
    ) -> Result<Validity, Distrust> {
        let intermediates_below = path.len() - 1;
        path[intermediates_below].check_issued_by(issuer)?;
        issuer.check_usable(self.at)?;

        let most = extension!(issuer, BasicConstraints).and_then(|it| it.path_len_constraint);
        if most.is_some_and(|most| intermediates_below > most as usize) {
            return Err(Distrust::PathTooLong);
        }

        let longer: Vec<&Certificate<'_>> = path.iter().copied().chain([issuer]).collect();
        match role {
            IssuerRole::Root => self.check_whole_path(&longer),
            IssuerRole::Intermediate if issuer.parsed.is_ca() => self.climb(&longer),
            IssuerRole::Intermediate => Err(Distrust::NotAnAuthority),
        }
    }

    /// Checks what depends on a whole path. The path ends in a trusted root, so a stranger cannot make this expensive.
    fn check_whole_path(&self, path: &[&Certificate<'_>]) -> Result<Validity, Distrust> {
        constraints::check(path)?;
        policies::check(path)?;
        if !path.iter().all(|certificate| certificate.is_for(self.purpose)) {
            return Err(Distrust::Purpose);
        }

        let mut start = Timestamp::MIN;
        let mut end = Timestamp::MAX;
        for own in path.iter().map(|certificate| certificate.validity()) {
            (start, end) = (start.max(*own.start()), end.min(*own.end()));
        }
        Ok(start..=end)
    }
}

/// Whether a certificate says that it was signed by this issuer's key.
fn has_key_id(certificate: &Certificate<'_>, issuer: &Certificate<'_>) -> bool {
    let named = extension!(certificate, AuthorityKeyIdentifier).and_then(|it| it.key_identifier.as_ref());
    named.map(|id| id.0) == extension!(issuer, SubjectKeyIdentifier).map(|id| id.0)
}
