//! Field ownership across the versions of a custom resource.
//!
//! Ownership is worked out without I/O, and a webhook is I/O. So the work is run until it asks for a conversion that is not
//! known yet; that one is fetched, and the work is run again.

use std::cell::OnceCell;

use roadstead_model::ownership::{self, Unconvertible, Versions, Writer};
use roadstead_model::schema::{Shape, StructRef};
use roadstead_model::{Str, Value};
use roadstead_store::Record;

use super::converter::{Converter, fit};
use super::family::{Defined, Family, Version};
use super::outline::Outline;
use super::webhook::Webhook;
use crate::Result;
use crate::verbs::Attempt;

/// An object and its shape in the version of an owner.
type Converted = Result<(Value, Shape), Unconvertible>;

impl Family {
    /// Converts for field ownership, by any means but a webhook.
    pub fn convert_now(&self, object: &Value, old: Option<&Record>, to: &str) -> Converted {
        let to = self.version_of_owner(to)?;
        let mut object = object.clone();
        match &self.term.converter {
            Converter::Declared(rules) if object.has("kind") => {
                object = rules.preview(self, &object, old, to).map_err(|_| Unconvertible::Gone)?;
            }
            // An object that does not exist yet is empty in every version, whatever the rules would compute.
            Converter::Declared(_) => fit(&mut object, to),
            Converter::None | Converter::Webhook(_) => {
                object.set("apiVersion", &to.api_version);
                return checked(object, to);
            }
        }
        Ok((object, shape(to)))
    }

    /// Kubernetes cannot get past an owner whose version the definition no longer has. With a Conversion, it is dropped.
    fn version_of_owner(&self, api_version: &str) -> Result<&Version, Unconvertible> {
        self.version(api_version).ok_or_else(|| match self.conversion {
            Some(_) => Unconvertible::Gone,
            None => Unconvertible::Failed(format!("request to convert CR to an invalid group/version: {api_version}")),
        })
    }
}

/// Kubernetes does not prune what it converts for an owner, so a field that the owner's version lacks is a failure.
fn checked(object: Value, version: &Version) -> Converted {
    let shape = shape(version);
    ownership::check_mergeable(&shape, &object).map_err(Unconvertible::Failed)?;
    Ok((object, shape))
}

impl Defined {
    /// Where another version has the number of replicas that this one has at `own`: as its `/scale` says, or else the moves.
    pub fn replicas_in(&self, api_version: &str, own: &str) -> Option<Str> {
        let family = &*self.family;
        let position = family.versions.iter().position(|version| version.api_version == api_version)?;
        let declared = Outline::of(&family.definition).versions()[position].at("subresources.scale.specReplicasPath");
        match (declared.as_str(), &family.term.converter) {
            (Some(path), _) => Some(path.trim_start_matches('.').into()),
            (None, Converter::Declared(rules)) => {
                rules.rules(family).counterpart(own, &self.version().api_version, api_version).map(Str::from)
            }
            (None, _) => None,
        }
    }
}

fn shape(version: &Version) -> Shape {
    Shape::Struct(StructRef::Custom(version.schema.clone()))
}

/// An object, and the version that it is wanted in.
type Question = (Value, Str);

struct Recall<'a> {
    family: &'a Family,
    known: &'a [(Question, Converted)],
    unknown: OnceCell<Question>,
}

impl Versions for Recall<'_> {
    fn share_unowned_paths(&self) -> bool {
        self.family.conversion.is_some()
    }

    fn convert(&self, object: &Value, _from: &str, to: &str) -> Converted {
        let version = self.family.version_of_owner(to)?;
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

impl Attempt<'_> {
    fn conversion_webhook(&self) -> Option<(&Family, &Webhook)> {
        let family = &*self.target.resource.defined.as_ref()?.family;
        if let Converter::Webhook(webhook) = &family.term.converter { Some((family, webhook)) } else { None }
    }

    /// Gives the caller the fields in which `object` differs from `live`.
    pub(crate) async fn record_update(&self, live: Option<&Value>, object: &mut Value) {
        self.edit_owners(object, |writer, object| writer.record_update(live, object)).await;
    }

    /// Runs `edit`, which may change the `managedFields` of `object`.
    pub(crate) async fn edit_owners(&self, object: &mut Value, edit: impl Fn(&Writer<'_>, &mut Value)) {
        let Some((family, webhook)) = self.conversion_webhook() else {
            return self.with_writer(|writer| edit(writer, object));
        };
        let edit_copy = |writer: &Writer<'_>| {
            let mut copy = object.clone();
            edit(writer, &mut copy);
            copy
        };
        *object = Box::pin(self.with_writer_asking(family, webhook, edit_copy)).await;
    }

    /// Server-side apply.
    pub(crate) async fn apply(&self, live: Option<&Value>, applied: &Value, force: bool) -> Result<Value> {
        let apply = |writer: &Writer<'_>| writer.apply(live, applied.clone(), force);
        match self.conversion_webhook() {
            Some((family, webhook)) => Box::pin(self.with_writer_asking(family, webhook, apply)).await,
            None => self.with_writer(apply),
        }
    }

    async fn with_writer_asking<T>(&self, family: &Family, webhook: &Webhook, work: impl Fn(&Writer<'_>) -> T) -> T {
        let mut known = Vec::new();
        loop {
            let question = {
                let recall = Recall { family, known: &known, unknown: OnceCell::new() };
                let outcome = self.with_writer(|writer| work(&Writer { versions: &recall, ..*writer }));
                let Some(question) = recall.unknown.into_inner() else { return outcome };
                question
            };

            let mut object = question.0.clone();
            let to = family.version(&question.1).expect("only a version of the family is asked for");
            let called = webhook.convert(&family.store, &mut [&mut object], &to.api_version).await;
            let answer = match called {
                Ok(()) => checked(object, to),
                Err(failure) => Err(Unconvertible::Failed(failure.to_string())),
            };
            known.push((question, answer));
        }
    }
}
