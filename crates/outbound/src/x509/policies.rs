//! Certificate policies, which matter only below an authority that requires one (RFC 5280, section 6.1).
//!
//! Any policy will do for us, so in place of the RFC's tree it is enough to know its lowest level.

use std::collections::BTreeSet;

use super::certificate::extension;
use super::{Certificate, Distrust};

/// anyPolicy, 2.5.29.32.0, as DER spells it.
const ANY: &[u8] = &[0x55, 0x1d, 0x20, 0];

/// The number of certificates that may yet follow before a rule applies. `None` is any number.
#[derive(Default)]
struct Countdown(Option<u32>);

impl Countdown {
    fn has_run_out(&self) -> bool {
        self.0 == Some(0)
    }

    /// Passes a certificate, which may set a nearer limit.
    fn pass(&mut self, counts: bool, limit: Option<u32>) {
        let left = self.0.map(|left| left.saturating_sub(counts.into()));
        self.0 = left.into_iter().chain(limit).min();
    }
}

/// Checks a path that begins with the leaf. What its root says about policies does not count.
pub(super) fn check(path: &[&Certificate<'_>]) -> Result<(), Distrust> {
    let [mut until_required, mut until_no_mapping, mut until_no_any]: [Countdown; 3] = Default::default();
    let mut valid = BTreeSet::from([ANY]);

    for (height, certificate) in path.iter().enumerate().rev().skip(1) {
        let is_leaf = height == 0;
        // An authority that signs its own next key takes up no place in the path.
        let counts = is_leaf || !certificate.names_as_issuer(certificate);

        let listed = extension!(certificate, CertificatePolicies).into_iter().flatten();
        let mut listed: BTreeSet<&[u8]> = listed.map(|policy| policy.policy_id.as_bytes()).collect();
        let keeps_all = listed.remove(ANY) && !(counts && until_no_any.has_run_out());
        listed.retain(|policy| valid.contains(policy) || valid.contains(ANY));
        if !keeps_all {
            valid.clear();
        }
        valid.append(&mut listed);

        let constraints = extension!(certificate, PolicyConstraints);
        until_required.pass(counts, constraints.and_then(|it| it.require_explicit_policy));
        if !is_leaf {
            translate(&mut valid, certificate, !until_no_mapping.has_run_out())?;
            until_no_mapping.pass(counts, constraints.and_then(|it| it.inhibit_policy_mapping));
            until_no_any.pass(counts, extension!(certificate, InhibitAnyPolicy).map(|it| it.skip_certs));
        }
    }

    if valid.is_empty() && until_required.has_run_out() { Err(Distrust::Policies) } else { Ok(()) }
}

/// Replaces the policies that an authority maps by their names below it, or ends them where mapping is not allowed.
fn translate<'a>(
    valid: &mut BTreeSet<&'a [u8]>,
    authority: &'a Certificate<'_>,
    is_allowed: bool,
) -> Result<(), Distrust> {
    let Some(mappings) = extension!(authority, PolicyMappings) else { return Ok(()) };
    let pairs =
        mappings.mappings.iter().map(|it| (it.issuer_domain_policy.as_bytes(), it.subject_domain_policy.as_bytes()));
    if pairs.clone().any(|(above, below)| above == ANY || below == ANY) {
        return Err(Distrust::Policies);
    }

    let carried = pairs.clone().filter(|(above, _)| is_allowed && (valid.contains(above) || valid.contains(ANY)));
    let carried: Vec<_> = carried.map(|(_, below)| below).collect();
    for (above, _) in pairs {
        valid.remove(above);
    }
    valid.extend(carried);
    Ok(())
}
