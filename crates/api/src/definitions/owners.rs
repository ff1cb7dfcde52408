//! Field ownership across the versions of a custom resource.
//!
//! Ownership is worked out without I/O, and a webhook is I/O. So the work is run until it asks for a conversion that is not
//! known yet; that one is fetched, and the work is run again.

use std::cell::OnceCell;

use roadstead_model::ownership::{Versions, Writer};
use roadstead_model::schema::{Shape, StructRef};
use roadstead_model::{Str, Value};
use roadstead_store::Record;

use super::converter::Converter;
use super::family::{Defined, Family, Version};
use super::outline::Outline;
use crate::Result;
use crate::verbs::Attempt;

impl Family {
    /// An object and its shape in another version, if that exists and takes no webhook.
    pub fn convert_now(&self, object: &Value, old: Option<&Record>, to: &str) -> Option<(Value, Shape)> {
        let to = self.version(to)?;
        Some((self.term.converter.convert_now(self, object, old, to)?, shape(to)))
    }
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
    known: &'a [(Question, Value)],
    unknown: OnceCell<Question>,
}

impl Versions for Recall<'_> {
    fn convert(&self, object: &Value, _from: &str, to: &str) -> Option<(Value, Shape)> {
        let shape = shape(self.family.version(to)?);
        // An object that does not exist yet is empty in every version.
        if !object.has("kind") {
            return Some((object.clone(), shape));
        }
        let answer = self.known.iter().find(|((asked, version), _)| version == to && asked == object);
        if answer.is_none() {
            self.unknown.get_or_init(|| (object.clone(), to.into()));
        }
        Some((answer?.1.clone(), shape))
    }
}

impl Attempt<'_> {
    fn family_with_webhook(&self) -> Option<&Family> {
        let family = &*self.target.resource.defined.as_ref()?.family;
        matches!(family.term.converter, Converter::Webhook(_)).then_some(family)
    }

    /// Gives the caller the fields in which `object` differs from `live`.
    pub(crate) async fn record_update(&self, live: Option<&Value>, object: &mut Value) -> Result<()> {
        let Some(family) = self.family_with_webhook() else {
            self.with_writer(|writer| writer.record_update(live, object));
            return Ok(());
        };
        let record = |writer: &Writer<'_>| {
            let mut copy = object.clone();
            writer.record_update(live, &mut copy);
            copy
        };
        *object = Box::pin(self.with_writer_asking(family, record)).await?;
        Ok(())
    }

    /// Server-side apply.
    pub(crate) async fn apply(&self, live: Option<&Value>, applied: &Value, force: bool) -> Result<Value> {
        let apply = |writer: &Writer<'_>| writer.apply(live, applied.clone(), force);
        match self.family_with_webhook() {
            Some(family) => Box::pin(self.with_writer_asking(family, apply)).await?,
            None => self.with_writer(apply),
        }
    }

    async fn with_writer_asking<T>(&self, family: &Family, work: impl Fn(&Writer<'_>) -> T) -> Result<T> {
        let mut known = Vec::new();
        loop {
            let question = {
                let recall = Recall { family, known: &known, unknown: OnceCell::new() };
                let outcome = self.with_writer(|writer| work(&Writer { versions: &recall, ..*writer }));
                let Some(question) = recall.unknown.into_inner() else { return Ok(outcome) };
                question
            };
            let to = family.version(&question.1).expect("only a version of the family is asked for");
            let answer = family.term.converter.convert(family, question.0.clone(), None, to).await?;
            known.push((question, answer));
        }
    }
}
