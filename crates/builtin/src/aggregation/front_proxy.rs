//! The certificate by which the server vouches for its callers, and the ConfigMap that tells aggregated API servers to believe it.

use std::fmt;

use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Api, Call, Result, Target};
use roadstead_model::{Map, Value, json, value};
use roadstead_outbound::Identity;
use roadstead_store::Scope;
use x509_parser::pem::parse_x509_pem;

use super::{RETRY, changed};
use crate::bootstrap::{self, BootstrapObject};
use crate::settings::host;

/// The prefix of the headers in which an aggregated API server is told who is calling.
pub(super) const HEADER_PREFIX: &str = "x-remote-";

const NAMESPACE: &str = "kube-system";
const NAME: &str = "extension-apiserver-authentication";
const PEM_END: &str = "-----END CERTIFICATE-----\n";

/// The server's certificates, as aggregated API servers need them.
#[derive(Clone, Default, PartialEq)]
pub struct FrontProxy {
    /// The client certificate that aggregated API servers are shown. Without it, nothing is published.
    pub identity: Option<Identity>,
    /// The authorities, in PEM, whose certificates may name a user in headers.
    pub authorities: String,
    /// The common names that such a certificate may have. Empty for any.
    pub allowed_names: Vec<String>,
    /// The authorities, in PEM, whose certificates name users themselves.
    pub client_authorities: String,
}

impl fmt::Debug for FrontProxy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("FrontProxy").field("allowed_names", &self.allowed_names).finish_non_exhaustive()
    }
}

pub(super) fn bootstrap_object(api: &Api) -> Option<BootstrapObject> {
    let (proxy, headers) = (host(api).front_proxy.borrow().clone(), &api.settings().authentication.request_headers);
    proxy.identity.as_ref()?;
    let with = |given: &[String], own: &str| {
        let lacks = !given.iter().any(|name| name.eq_ignore_ascii_case(own));
        given.iter().map(String::as_str).chain(lacks.then_some(own)).collect::<Value>().to_string()
    };
    let data = value!({
        "client-ca-file": &proxy.client_authorities,
        "requestheader-client-ca-file": &proxy.authorities,
        "requestheader-allowed-names": Value::from(proxy.allowed_names.clone()).to_string(),
        "requestheader-username-headers": with(&headers.username, "X-Remote-User"),
        "requestheader-uid-headers": with(&headers.uid, "X-Remote-Uid"),
        "requestheader-group-headers": with(&headers.group, "X-Remote-Group"),
        "requestheader-extra-headers-prefix": with(&headers.extra_prefix, "X-Remote-Extra-"),
    });
    let object = value!({"metadata": {"namespace": NAMESPACE, "name": NAME}, "data": data});
    Some(BootstrapObject { resource: "configmaps", object, kept: false })
}

/// Keeps the ConfigMap as the certificates change, and undoes what others do to it.
pub(super) async fn publish(api: Api) {
    let mut certificates = host(&api).front_proxy.clone();
    loop {
        let revision = api.store().revision();
        certificates.mark_unchanged();
        if let Err(error) = restore(&api).await {
            if !error.is_conflict() {
                tracing::warn!(error = ?error.message, "cannot write {NAME} yet");
            }
            tokio::time::sleep(RETRY).await;
            continue;
        }
        tokio::select! {
            () = changed(&api, Scope::resource("configmaps").in_namespace(NAMESPACE).named(NAME), revision) => {}
            Ok(()) = certificates.changed() => {}
        }
    }
}

async fn restore(api: &Api) -> Result<()> {
    let Some(entry) = bootstrap_object(api) else { return Ok(()) };
    let Some(record) = api.store().snapshot().get(&entry.key()) else { return bootstrap::ensure(api, &[entry]).await };
    let target = Target::new(api.builtin(entry.resource), NAMESPACE, NAME);
    let mut object = target.resource.read(&record).await?;
    let own = &entry.object["data"];
    let data = if api.store().is_shared() { union(&object["data"], own) } else { own.clone() };
    if object["data"] != data {
        object.set("data", data);
        api.submit(Call::by_server(), &target, WriteVerb::Update(object)).await?;
    }
    Ok(())
}

/// Merges this replica's entries into the stored ones. Replicas may have different certificates and flags, so each only
/// adds its own, and none undoes another's write.
fn union(stored: &Value, own: &Value) -> Value {
    let joined = |(key, own): (&str, &Value)| {
        let texts = [stored[key].str(), own.str()];
        let text = if key.ends_with("ca-file") {
            let is_valid = |block: &&str| {
                parse_x509_pem(block.as_bytes()).is_ok_and(|(_, pem)| {
                    pem.parse_x509()
                        .is_ok_and(|certificate| certificate.validity().not_after > x509_parser::time::ASN1Time::now())
                })
            };
            distinct(texts.iter().flat_map(|text| text.split_inclusive(PEM_END)).filter(is_valid)).concat()
        } else {
            let lists = texts.map(|text| json::parse(text.as_bytes()).unwrap_or_default().value);
            Value::from(distinct(lists.iter().flat_map(Value::strs))).to_string()
        };
        (key.to_owned(), text)
    };
    own.entries().iter().map(joined).collect::<Map>().into()
}

fn distinct<'a>(items: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    items.filter(|item| seen.insert(*item)).collect()
}
