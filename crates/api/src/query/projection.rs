//! `fields`: showing only some fields of each object, and refusing to store what was shown so.

use roadstead_model::json::{Mask, MaskStep};
use roadstead_model::jsonpath::{self, JsonPath};
use roadstead_model::selector::MAX_REQUIREMENTS;
use roadstead_model::{Fault, FaultReason, GroupKind, Status, Value};
use roadstead_store::Record;

use super::excerpt::{Excerpt, warn_of_strays};
use crate::catalog::Form;
use crate::{Resource, Result};

/// The annotation of an object that has only some of its fields. With its second slash the key is not valid, so any
/// Kubernetes refuses such an object too: a member of a fleet, or wherever a copy is taken.
const PROJECTED: &str = "roadstead.dev/projected/read-only";

/// The fields that a client has asked for, with those that identify an object.
pub struct Projection {
    excerpt: Excerpt,
}

impl Projection {
    /// Reads the values of `fields`, each a list of paths. `None` if there are none.
    pub fn parse(lists: &[&str]) -> Result<Option<Self>> {
        let texts: Vec<_> = lists.iter().flat_map(|list| jsonpath::split_list(list)).collect();
        if texts.is_empty() {
            return Ok(None);
        }
        if texts.len() > MAX_REQUIREMENTS {
            return Err(Status::bad_request(format_args!("fields: there may be at most {MAX_REQUIREMENTS}")));
        }

        let mut mask = Mask::default();
        for text in texts {
            let refuse = |why: String| Status::bad_request(format_args!("fields: {:?}: {why}", format!("{text:.256}")));
            let path = JsonPath::parse(text).map_err(|why| refuse(why.to_string()))?;
            if !path.is_plain() {
                return Err(refuse("a path may have only names, .* and [*]".into()));
            }
            path.add_reads_to(&mut mask);
        }
        for name in ["apiVersion", "kind"] {
            mask.keep(&[MaskStep::Field(name)]);
        }
        for name in ["name", "namespace", "resourceVersion", "uid"] {
            mask.keep(&[MaskStep::Field("metadata"), MaskStep::Field(name)]);
        }
        Ok(Some(Self { excerpt: Excerpt::new(mask) }))
    }

    /// Names the fields that the kind does not have.
    pub fn warnings(&self, form: &Form) -> Vec<String> {
        warn_of_strays(self.excerpt.mask(), form)
    }

    /// The records' objects, with at least the fields that [`show`](Self::show) keeps.
    pub async fn read_all(&self, resource: &Resource, records: &[Record]) -> Result<Vec<Value>> {
        self.excerpt.read_all(resource, records).await
    }

    /// What the client is shown of an object.
    pub fn show(&self, object: &Value) -> Value {
        let mut shown = self.excerpt.of(object);
        shown.set_annotation(PROJECTED, "true");
        shown
    }
}

/// Refuses an object, or a patch in the shape of one, that was read with `fields`.
pub fn refuse_projected(object: &Value, kind: impl FnOnce() -> GroupKind) -> Result<()> {
    if object.annotation(PROJECTED).is_none() {
        return Ok(());
    }
    let why = format!(
        "the object was read with fields=, as {PROJECTED} says, so writing it back would erase the rest: read it whole, or \
         send a patch of only what is to change"
    );
    Err(Status::invalid(&kind(), object.name(), &[Fault::new(FaultReason::Forbidden, "metadata.annotations", why)]))
}
