//! Field ownership across the versions of a custom resource.
//!
//! Ownership is worked out without I/O, and a webhook is I/O. So the work is run until it asks for a conversion that is not
//! known yet; that one is fetched, and the work is run again.

use std::cell::OnceCell;

use roadstead_model::ownership::{self, Unconvertible, Versions};
use roadstead_model::schema::{Shape, StructRef};
use roadstead_model::{Str, Value};
use roadstead_store::Record;

use super::converter::{CrdConverter, fit};
use super::outline::CrdOutline;
use super::served::{CrdVersion, CustomVersion, ServedCrd};
use crate::Result;

/// An object and its shape in the version of an owner.
type OwnerView = Result<(Value, Shape), Unconvertible>;

impl ServedCrd {
    /// Converts an object to a field manager's version without I/O, and so by any means but a webhook.
    pub fn convert_now(&self, object: &Value, old: Option<&Record>, to: &str) -> OwnerView {
        let to = self.version_of_owner(to)?;
        let mut object = object.clone();
        match &self.epoch.converter {
            CrdConverter::Declarative(rules) if object.has("kind") => {
                object = rules.preview(self, &object, old, to).map_err(|_| Unconvertible::Gone)?;
            }
            // An object that does not exist yet is empty in every version, whatever the rules would compute.
            CrdConverter::Declarative(_) => fit(&mut object, to),
            CrdConverter::None | CrdConverter::Webhook(_) => {
                object.set("apiVersion", &to.api_version);
                return checked(object, to);
            }
        }
        Ok((object, shape(to)))
    }

    /// The CRD's version with a field manager's `apiVersion`. Kubernetes fails on a manager whose version the CRD no
    /// longer has; with a Conversion, that manager is dropped.
    fn version_of_owner(&self, api_version: &str) -> Result<&CrdVersion, Unconvertible> {
        self.version(api_version).ok_or_else(|| match self.conversion {
            Some(_) => Unconvertible::Gone,
            None => Unconvertible::Failed(format!("request to convert CR to an invalid group/version: {api_version}")),
        })
    }
}

/// Requires a converted object to fit its version's schema. Kubernetes does not prune what it converts for a field
/// manager, so a field that the version lacks is a failure.
fn checked(object: Value, version: &CrdVersion) -> OwnerView {
    let shape = shape(version);
    ownership::check_mergeable(&shape, &object).map_err(Unconvertible::Failed)?;
    Ok((object, shape))
}

impl CustomVersion {
    /// The path of the number of replicas in another version, given its path `own` in this one. That version's `/scale`
    /// decides, or else the Conversion's moves.
    pub fn replicas_in(&self, api_version: &str, own: &str) -> Option<Str> {
        let crd = &*self.crd;
        let position = crd.versions.iter().position(|version| version.api_version == api_version)?;
        let declared = CrdOutline::of(&crd.record).versions()[position].at("subresources.scale.specReplicasPath");
        match (declared.as_str(), &crd.epoch.converter) {
            (Some(path), _) => Some(path.trim_start_matches('.').into()),
            (None, CrdConverter::Declarative(rules)) => {
                rules.rules(crd).counterpart(own, &self.version().api_version, api_version).map(Str::from)
            }
            (None, _) => None,
        }
    }
}

fn shape(version: &CrdVersion) -> Shape {
    Shape::Struct(StructRef::Custom(version.schema.clone()))
}

/// An object, and the version that it is wanted in.
type WantedConversion = (Value, Str);

struct KnownConversions<'a> {
    crd: &'a ServedCrd,
    known: &'a [(WantedConversion, OwnerView)],
    unknown: OnceCell<WantedConversion>,
}

impl Versions for KnownConversions<'_> {
    fn share_unowned_paths(&self) -> bool {
        self.crd.conversion.is_some()
    }

    fn convert(&self, object: &Value, _from: &str, to: &str) -> OwnerView {
        let version = self.crd.version_of_owner(to)?;
        // An object that does not exist yet is empty in every version.
        if !object.has("kind") {
            return Ok((object.clone(), shape(version)));
        }

        match self.known.iter().find(|((asked, version), _)| version == to && asked == object) {
            Some((_, answer)) => answer.clone(),
            None => {
                self.unknown.get_or_init(|| (object.clone(), to.into()));
                Err(Unconvertible::Failed("the webhook has not been asked yet".into()))
            }
        }
    }
}

impl ServedCrd {
    /// Whether a webhook converts its objects, so that field ownership has to be worked out [by asking](Self::asking_webhook).
    pub fn has_conversion_webhook(&self) -> bool {
        matches!(self.epoch.converter, CrdConverter::Webhook(_))
    }

    /// Runs `work` again and again, until the webhook has made every conversion that it asks for.
    pub async fn asking_webhook<T>(&self, work: impl Fn(&dyn Versions) -> T) -> T {
        let mut known = Vec::new();
        loop {
            let wanted = {
                let versions = KnownConversions { crd: self, known: &known, unknown: OnceCell::new() };
                let outcome = work(&versions);
                let Some(wanted) = versions.unknown.into_inner() else { return outcome };
                wanted
            };
            let converted = self.ask_webhook(&wanted).await;
            known.push((wanted, converted));
        }
    }

    async fn ask_webhook(&self, (object, api_version): &WantedConversion) -> OwnerView {
        let to = self.version_of_owner(api_version)?;
        let mut object = object.clone();
        if let CrdConverter::Webhook(webhook) = &self.epoch.converter {
            let called = webhook.convert(&self.surroundings, &mut [&mut object], &to.api_version).await;
            called.map_err(|failure| Unconvertible::Failed(failure.to_string()))?;
        }
        checked(object, to)
    }
}
