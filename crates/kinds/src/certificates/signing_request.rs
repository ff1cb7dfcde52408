//! CertificateSigningRequest.

use std::collections::HashSet;

use roadstead_model::time;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN, PATH_SEGMENT};
use roadstead_model::validation::{Format, Quoted};
use roadstead_model::{Cursor, Value};

use super::{pem, status};
use crate::domain::NEEDS_TWO_SEGMENTS;
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Part, Selectable, Strategy, Traits};

const USAGES: &[&str] = &[
    "any",
    "cert sign",
    "client auth",
    "code signing",
    "content commitment",
    "crl sign",
    "data encipherment",
    "decipher only",
    "digital signature",
    "email protection",
    "encipher only",
    "ipsec end system",
    "ipsec tunnel",
    "ipsec user",
    "key agreement",
    "key encipherment",
    "microsoft sgc",
    "netscape sgc",
    "ocsp signing",
    "s/mime",
    "server auth",
    "signing",
    "timestamping",
];

const MAX_DOMAIN_BYTES: usize = 253;

/// Room for a domain, and a namespace and name as the path.
const MAX_SIGNER_BYTES: usize = 571;

pub(super) struct SigningRequest;

impl Strategy for SigningRequest {
    fn traits(&self) -> Traits {
        Traits {
            names: PATH_SEGMENT,
            unowned: &["spec", "status"],
            status_ignores: &["spec", "status.conditions"],
            ..Traits::DEFAULT
        }
    }

    /// Sets the requester's identity. Approvers trust these fields, so nothing that the client wrote in them stays.
    fn prepare_create(&self, request: &mut Value, context: &Context<'_>) {
        let requester = context.user.to_value();
        for name in ["username", "uid", "groups", "extra"] {
            request.entry("spec").copy_from(&requester, name);
        }
    }

    fn prepare_update(&self, request: &mut Value, old: &Value, _: &Context<'_>) {
        request.copy_from(old, "spec");
    }

    fn prepare_status(&self, request: &mut Value, old: &Value, context: &Context<'_>) {
        status::prepare(request, old, context);
    }

    fn validate(&self, request: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        if old.is_some() {
            return;
        }
        let spec = request.field("spec");
        if let Err(why) = pem::check_request(&spec["request"]) {
            spec.field("request").invalid(why);
        }
        let usages = spec.field("usages");
        usages.required();
        let mut seen = HashSet::new();
        for usage in usages.each() {
            usage.one_of(USAGES);
            usage.unique(&mut seen);
        }
        let signer = spec.field("signerName");
        validate_signer(signer);
        signer.check(
            signer.str() != "kubernetes.io/legacy-unknown",
            "the legacy signerName is not allowed via this API version",
        );
        if let Some(seconds) = spec.field("expirationSeconds").present() {
            seconds.check(seconds.int() >= 600, "may not specify a duration less than 600 seconds (10 minutes)");
        }
    }

    fn validate_status(&self, request: Cursor<'_>, old: &Value, _: &Context<'_>) {
        status::validate(request, old);
    }

    fn parts(&self) -> &[Part] {
        &[status::APPROVAL]
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            AGE,
            Column::text("SignerName", "Who is to sign it.", Cell::TextOr("spec.signerName", "<none>")),
            Column::text("Requestor", "Who asked.", Cell::Text("spec.username")),
            Column::text("RequestedDuration", "How long the certificate is to last.", Cell::Of(duration)),
            Column::text("Condition", "How far it has come.", Cell::Of(status::summary)),
        ];
        COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[Selectable::Text("spec.signerName")]
    }
}

pub(crate) fn validate_signer(signer: Cursor<'_>) {
    if !signer.required() {
        return;
    }
    let Some((domain, path)) = signer.str().split_once('/').filter(|(_, path)| !path.contains('/')) else {
        return signer.invalid("must be a fully qualified domain and path of the form 'example.com/signer-name'");
    };
    if domain.len() > MAX_DOMAIN_BYTES {
        signer.too_long(MAX_DOMAIN_BYTES);
    }
    let each_part_is = |whole: &str, format: Format| {
        let bad = whole.split('.').find(|part| !format.accepts(part));
        for objection in bad.map(|part| format.objections(part)).unwrap_or_default() {
            let part = Quoted(bad.unwrap_or_default());
            signer.invalid_showing(whole, format_args!("validating label {part}: {objection}"));
        }
    };
    each_part_is(domain, DNS_LABEL);
    if !domain.contains('.') {
        signer.invalid_showing(domain, NEEDS_TWO_SEGMENTS);
    }
    each_part_is(path, DNS_SUBDOMAIN);
    signer.max_bytes(MAX_SIGNER_BYTES);
}

fn duration(request: &Value) -> Value {
    let seconds = request.at("spec.expirationSeconds").as_int();
    seconds.map_or("<none>".into(), |seconds| time::human(jiff::SignedDuration::from_secs(seconds)).into())
}
