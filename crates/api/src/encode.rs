//! Encodes a canonical object for the store: its JSON, in an envelope with the uid, labels, selectable fields and
//! owners.

use roadstead_kinds::Selectable;
use roadstead_model::{Str, Value, json};
use roadstead_store::stored::body_of;
use roadstead_store::{Envelope, Payload};
use smallvec::SmallVec;

/// What is stored for a canonical object of this version. `hidden` is kept beside it, and shown to no client.
pub(crate) fn encode(version: &str, selectable: &[Selectable], hidden: &[u8], object: &Value) -> Payload {
    let mut body = body_of(object);
    // Controllers compare a revision's data with what Go writes, byte by byte.
    if version == "apps/v1" && object["kind"] == "ControllerRevision" {
        body = json::escape_like_go(&body);
    }
    let selectable: SmallVec<[(&str, Str); 12]> = (selectable.iter())
        .filter_map(|field| match *field {
            Selectable::Text(path) => Some((path, object.at(path).str().into())),
            Selectable::Computed(name, compute) => Some((name, compute(object))),
            Selectable::Alias(..) | Selectable::Since(..) => None,
        })
        .filter(|(_, value): &(_, Str)| !value.is_empty())
        .collect();
    let fields: SmallVec<[_; 12]> = selectable.iter().map(|(name, value)| (*name, value.as_str())).collect();
    let labels: SmallVec<[_; 12]> = object.labels().entries().iter().map(|(key, value)| (key, value.str())).collect();
    let owners: SmallVec<[_; 2]> = object.owners().iter().map(|owner| owner["uid"].str()).collect();
    let envelope = Envelope {
        version,
        uid: object.uid(),
        labels: &labels,
        fields: &fields,
        owners: &owners,
        deleting: object.is_deleting(),
        hidden,
        body: &body,
    };
    envelope.encode()
}
