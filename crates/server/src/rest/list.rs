//! A list's body, made piece by piece, so that its size does not decide the memory that it takes.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use roadstead_api::{Page, Result};
use roadstead_model::time::Timestamp;
use roadstead_model::{Str, Value, json, protobuf, value, yaml};
use roadstead_store::Record;

use super::present::{Presentation, Presenter};
use crate::fairness::BulkQueue;
use crate::finish::LARGE;
use crate::media::Encoding;
use crate::reply::{self, Body, Reply};

/// How many encoded bytes are kept from measuring a protobuf list, which states its length first. The rest is encoded
/// again.
const MAX_KEPT_BYTES: usize = 8 * 1024 * 1024;

pub(super) async fn reply(presenter: Presenter, page: Page, bulk_queue: BulkQueue) -> Result<Reply> {
    let media_type = presenter.encoding.media_type();
    // Kubernetes prints the token of a custom resource's list even when it is empty.
    let is_custom = matches!(presenter.view, Presentation::Whole) && presenter.form().is_custom();
    let token = page.token.or_else(|| is_custom.then(String::new));
    let metadata =
        value!({"resourceVersion": page.revision.to_string(), "continue": token, "remainingItemCount": page.remaining});
    let mut pieces = Pieces { now: presenter.api.now(), presenter, records: page.records, sent: 0, bulk_queue };
    let mut first = pieces.start(metadata).await?;
    if pieces.is_done() {
        pieces.end(&mut first);
        return Ok(reply::new(200, media_type, first));
    }
    let rest = stream::try_unfold(pieces, |mut pieces| async move {
        if pieces.is_done() {
            return Ok(None);
        }
        let mut out = Vec::with_capacity(LARGE + LARGE / 4);
        pieces.next(&mut out).await?;
        if pieces.is_done() {
            pieces.end(&mut out);
        }
        Ok(Some((Bytes::from(out), pieces)))
    });
    Ok(reply::new(200, media_type, Body::Stream(stream::iter([Ok(first.into())]).chain(rest).boxed())))
}

struct Pieces {
    presenter: Presenter,
    records: Vec<Record>,
    sent: usize,
    now: Timestamp,
    bulk_queue: BulkQueue,
}

impl Pieces {
    fn is_done(&self) -> bool {
        self.sent == self.records.len()
    }

    /// The list's head and its first items.
    async fn start(&mut self, metadata: Value) -> Result<Vec<u8>> {
        let presenter = &self.presenter;
        let (kind, items, columns): (Str, _, _) = match presenter.view {
            Presentation::Whole => (presenter.target.resource.list_kind.clone(), "items", None),
            Presentation::Metadata(_) => ("PartialObjectMetadataList".into(), "items", None),
            Presentation::Table(..) => ("Table".into(), "rows", Some(presenter.columns())),
        };
        let api_version = presenter.form().api_version.clone();
        let head =
            value!({"kind": &kind, "apiVersion": &api_version, "metadata": metadata, "columnDefinitions": columns});
        let mut out = Vec::new();
        match presenter.encoding {
            Encoding::Json => {
                json::write(&head, &mut out);
                out.pop();
                out.extend_from_slice(format!(r#","{items}":["#).as_bytes());
                self.next(&mut out).await?;
            }
            Encoding::Yaml => {
                out = yaml::to_vec(&head);
                out.extend_from_slice(format!("{items}:{}\n", if self.is_done() { " []" } else { "" }).as_bytes());
                self.next(&mut out).await?;
            }
            Encoding::Protobuf => {
                let (kept, length) = self.measure().await?;
                protobuf::list_header(&api_version, &kind, &head["metadata"], length, &mut out);
                out.extend_from_slice(&kept);
            }
        }
        Ok(out)
    }

    /// Encodes a protobuf list to measure it. Returns its first items, and the length of all.
    async fn measure(&mut self) -> Result<(Vec<u8>, usize)> {
        let (mut kept, mut dropped) = (Vec::new(), Vec::new());
        while !self.is_done() && kept.len() < MAX_KEPT_BYTES {
            self.next(&mut kept).await?;
        }
        let (resume, mut length) = (self.sent, kept.len());
        while !self.is_done() {
            dropped.clear();
            self.next(&mut dropped).await?;
            length += dropped.len();
        }
        self.sent = resume;
        Ok((kept, length))
    }

    /// Appends items until they make a large piece. All but the first piece wait for the caller's turn.
    async fn next(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if self.sent == 0 { self.fill(out).await } else { self.bulk_queue.clone().run(self.fill(out)).await }
    }

    async fn fill(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let (presenter, left) = (&self.presenter, &self.records[self.sent..]);
        let mut bytes = 0;
        let fits = |record: &&Record| {
            let had_room = bytes <= LARGE;
            bytes += record.body().len();
            had_room
        };
        let batch = &left[..left.iter().take_while(fits).count()];
        out.reserve(bytes + bytes / 8);
        let is_json = presenter.encoding == Encoding::Json;
        let separate = |index: usize, out: &mut Vec<u8>| out.extend((is_json && self.sent + index > 0).then_some(b','));

        if batch.iter().all(|record| presenter.can_copy_item(record)) {
            for (index, record) in batch.iter().enumerate() {
                separate(index, out);
                presenter.copy_item(record, self.now, out)?;
            }
        } else {
            for (index, object) in presenter.read_all(batch).await?.into_iter().enumerate() {
                let mut item = presenter.item(object, self.now);
                if presenter.is_bare() {
                    item.take("apiVersion");
                    item.take("kind");
                }
                match presenter.encoding {
                    Encoding::Json => {
                        separate(index, out);
                        json::write(&item, out);
                    }
                    Encoding::Yaml => out.extend(yaml::to_vec(&value!([item]))),
                    Encoding::Protobuf => protobuf::encode_list_item(&presenter.form().shape, &item, out),
                }
            }
        }
        self.sent += batch.len();
        Ok(())
    }

    fn end(&self, out: &mut Vec<u8>) {
        if self.presenter.encoding == Encoding::Json {
            out.extend_from_slice(b"]}\n");
        }
    }
}
