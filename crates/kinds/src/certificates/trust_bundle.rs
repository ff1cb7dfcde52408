//! ClusterTrustBundle: the certificates of authorities, which pods can mount.

use std::collections::{BTreeMap, HashSet};

use roadstead_model::validation::format::{DNS_SUBDOMAIN, PATH_SEGMENT};
use roadstead_model::{Cursor, Value};

use super::blocks::{self, Block, CERTIFICATE};
use super::signing_request::validate_signer;
use crate::table::{Cell, Column, NAME};
use crate::{Context, Selectable, Strategy, Traits};

const MAX_BUNDLE_BYTES: usize = 1024 * 1024;

/// What an error shows in place of a bundle.
const OMITTED: &str = "<value omitted>";

pub(super) struct TrustBundle;

impl Strategy for TrustBundle {
    fn traits(&self) -> Traits {
        // The rule for names depends on the signer, so `validate` has it.
        Traits { names: PATH_SEGMENT, unconditional_update: false, ..Traits::DEFAULT }
    }

    fn validate(&self, bundle: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let signer = bundle.field("spec.signerName");
        validate_name(bundle.field("metadata.generateName"), signer.str(), |rest| {
            DNS_SUBDOMAIN.objections_to_prefix(rest)
        });
        validate_name(bundle.field("metadata.name"), signer.str(), |rest| DNS_SUBDOMAIN.objections(rest));
        if !signer.is_zero() {
            validate_signer(signer);
        }

        // What is stored stays valid, even if a later parser is stricter.
        let anchors = bundle.field("spec.trustBundle");
        if old.is_none_or(|old| old.at("spec.trustBundle").str() != anchors.str()) {
            validate_anchors(anchors);
        }
    }

    fn validate_update(&self, bundle: Cursor<'_>, old: &Value, _: &Context<'_>) {
        let signer = bundle.field("spec.signerName");
        if signer.str() != old.at("spec.signerName").str() {
            signer.invalid_showing(signer.str(), "field is immutable");
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("SignerName", "Whose authorities these are.", Cell::TextOr("spec.signerName", "<none>")),
        ];
        COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[Selectable::Text("spec.signerName")]
    }
}

/// What the name of each bundle of this signer begins with, such as `example.com:roots:` for `example.com/roots`.
pub fn bundle_prefix(signer: &str) -> String {
    signer.replace('/', ":") + ":"
}

/// Only a signer's bundles have its prefix, so nobody else can take their names. `examine` checks what follows it.
fn validate_name(name: Cursor<'_>, signer: &str, examine: fn(&str) -> Vec<String>) {
    if name.is_zero() {
        return;
    }
    if signer.is_empty() {
        let rule = r#"ClusterTrustBundle without signer name must not have ":" in its name"#;
        if name.check(!name.str().contains(':'), rule) {
            name.object_to(name.str(), examine(name.str()));
        }
        return;
    }

    let prefix = bundle_prefix(signer);
    match name.str().strip_prefix(&prefix) {
        Some(rest) => _ = name.object_to(name.str(), examine(rest)),
        None => {
            name.invalid(format_args!("ClusterTrustBundle for signerName {signer} must be named with prefix {prefix}"))
        }
    }
}

fn validate_anchors(anchors: Cursor<'_>) {
    if !anchors.max_bytes(MAX_BUNDLE_BYTES) {
        return;
    }
    let blocks = blocks::read(anchors.str());
    if blocks.is_empty() {
        return anchors.invalid_showing(OMITTED, "at least one trust anchor must be provided");
    }

    let mut has_flaw = false;
    let mut positions: BTreeMap<&[u8], Vec<String>> = BTreeMap::new();
    for (index, block) in blocks.iter().enumerate() {
        match check_anchor(block) {
            Ok(()) => positions.entry(&block.contents).or_default().push(index.to_string()),
            Err(flaw) => {
                anchors.invalid_showing(OMITTED, format_args!("entry {index} {flaw}"));
                has_flaw = true;
            }
        }
    }
    if has_flaw {
        return;
    }

    for repeated in positions.values().filter(|positions| positions.len() > 1) {
        anchors.invalid_showing(OMITTED, format_args!("duplicate trust anchor (indices [{}])", repeated.join(" ")));
    }
}

fn check_anchor(block: &Block<'_>) -> Result<(), String> {
    if block.label != CERTIFICATE {
        return Err(format!("has bad block type: {}", block.label));
    }
    if block.has_headers {
        return Err("has PEM block headers".into());
    }
    match block.certificate() {
        Some(certificate) if certificate.is_ca() => Ok(()),
        Some(_) => Err("does not have the CA bit set".into()),
        None => Err("does not parse as X.509".into()),
    }
}

/// The certificates in this PEM that a bundle may hold: each authority once. It is empty if there are none.
pub fn trust_anchors(pem: &str) -> String {
    let blocks = blocks::read(pem);
    let mut seen = HashSet::new();
    let anchors = blocks.iter().filter(|block| check_anchor(block).is_ok() && seen.insert(&block.contents));
    anchors.map(|block| blocks::write_certificate(&block.contents)).collect()
}
