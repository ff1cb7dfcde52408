//! A watch's body: lines of JSON, or frames of protobuf.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use roadstead_api::catalog::Form;
use roadstead_api::{EventType, ResourceWatcher, Result, WatchEvent};
use roadstead_model::{Value, protobuf, schema};
use roadstead_store::{Record, Revision, stored};

use super::present::{Presentation, Presenter};
use crate::fairness::BulkQueue;
use crate::incident::Cause;
use crate::media::Encoding;
use crate::metrics::GaugeGuard;
use crate::reply::{self, Body, Reply, STATUS};

/// Events are gathered into pieces of about this size, which is what a client that stops reading leaves in memory.
const PIECE_BYTES: usize = 32 * 1024;

/// The slot in which a store's event caches its protobuf, for all watchers to share.
const WHOLE_SLOT: usize = 0;
const METADATA_SLOT: usize = 1;

/// Where a watch's events come from.
pub(super) trait EventSource: Send + 'static {
    /// The next events, or `None` once the watch has ended.
    fn next(&mut self) -> impl Future<Output = Option<Vec<WatchEvent>>> + Send;
}

impl EventSource for ResourceWatcher {
    fn next(&mut self) -> impl Future<Output = Option<Vec<WatchEvent>>> + Send {
        self.next()
    }
}

/// A watch with a query chooses its events in `turns`. However many a user opens, they then take one core at most.
pub(super) fn reply(
    presenter: Presenter,
    watcher: impl EventSource,
    turns: Option<BulkQueue>,
    counted: Option<GaugeGuard>,
) -> Reply {
    let media_type = match presenter.encoding {
        Encoding::Protobuf => "application/vnd.kubernetes.protobuf;stream=watch",
        other => other.media_type(),
    };
    let (waiting, cause) = (Vec::new().into_iter(), Cause::default());
    let events = Box::new(WatchBody {
        presenter,
        watcher: Some(watcher),
        turns,
        waiting,
        is_first: true,
        cause: cause.clone(),
        _counted: counted,
    });
    let pieces = stream::unfold(events, |mut events| async move { Some((Ok(events.next().await?), events)) });
    let mut reply = reply::new(200, media_type, Body::Stream(pieces.boxed()));
    reply.extensions_mut().insert(cause);
    reply
}

struct WatchBody<W> {
    presenter: Presenter,
    /// `None` after an error.
    watcher: Option<W>,
    turns: Option<BulkQueue>,
    waiting: std::vec::IntoIter<WatchEvent>,
    is_first: bool,
    cause: Cause,
    _counted: Option<GaugeGuard>,
}

impl<W: EventSource> WatchBody<W> {
    async fn next(&mut self) -> Option<Bytes> {
        let watcher = self.watcher.as_mut()?;
        if self.waiting.len() == 0 {
            let events = match &self.turns {
                Some(turns) => Box::pin(turns.run_in_pieces(watcher.next())).await,
                None => watcher.next().await,
            };
            self.waiting = events?.into_iter();
        }
        let mut out = Vec::new();
        while out.len() < PIECE_BYTES
            && let Some(event) = self.waiting.next()
        {
            if let Err(status) = write(&self.presenter, event, &mut self.is_first, &mut out).await {
                frame(self.presenter.encoding, "ERROR", &STATUS, &status.to_value(), &mut out);
                self.cause.note(&status);
                self.watcher = None;
                break;
            }
        }
        Some(out.into())
    }
}

async fn write(presenter: &Presenter, event: WatchEvent, is_first: &mut bool, out: &mut Vec<u8>) -> Result<()> {
    let (kind, record, revision, shared) = match event {
        WatchEvent::Object { kind, record, revision, shared } => (kind, record, revision, shared),
        WatchEvent::Bookmark { revision, ends_initial_events } => {
            let shown = bookmark(presenter, revision, ends_initial_events, std::mem::take(is_first));
            frame(presenter.encoding, "BOOKMARK", presenter.form(), &shown, out);
            return Ok(());
        }
        WatchEvent::Error(status) => return Err(status),
    };
    if presenter.can_copy(&record) {
        copy(kind, &record, revision, presenter.form(), out);
        return Ok(());
    }

    let resource = &presenter.target.resource;
    let slot = if matches!(presenter.view, Presentation::Whole) { WHOLE_SLOT } else { METADATA_SLOT };
    let cache = shared.as_ref().filter(|_| presenter.encoding == Encoding::Protobuf && presenter.is_verbatim(&record));
    let cache = cache.map(|event| event.encoded(slot));
    if let Some(encoded) = cache.and_then(|cache| cache.get()) {
        protobuf::watch_frame(kind.as_str(), encoded, out);
        return Ok(());
    }
    let encoded = if presenter.can_transcode(&record) {
        presenter.transcode(&record, revision)?
    } else {
        let mut object = resource.read(&record).await?;
        stored::set_revision(&mut object, revision);
        let shown = presenter.single(object, std::mem::take(is_first));
        if cache.is_none() {
            frame(presenter.encoding, kind.as_str(), presenter.form(), &shown, out);
            return Ok(());
        }
        Encoding::Protobuf.encode(presenter.form(), &shown)
    };
    protobuf::watch_frame(kind.as_str(), &encoded, out);
    if let Some(cache) = cache {
        // Another watcher may have filled the slot meanwhile.
        drop(cache.set(encoded.into()));
    }
    Ok(())
}

fn copy(kind: EventType, record: &Record, revision: Revision, form: &Form, out: &mut Vec<u8>) {
    out.reserve(record.body().len() + 256);
    json_line(kind.as_str(), out, |out| stored::write_json(record, revision, Some(form.type_meta()), out));
}

fn frame(encoding: Encoding, event_type: &str, form: &Form, object: &Value, out: &mut Vec<u8>) {
    match encoding {
        Encoding::Protobuf => protobuf::watch_frame(event_type, &encoding.encode(form, object), out),
        _ => json_line(event_type, out, |out| crate::media::write_json(form, object, out)),
    }
}

fn json_line(event_type: &str, out: &mut Vec<u8>, object: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(br#"{"type":""#);
    out.extend_from_slice(event_type.as_bytes());
    out.extend_from_slice(br#"","object":"#);
    object(out);
    out.extend_from_slice(b"}\n");
}

/// A bookmark: an empty object with only a `resourceVersion`, shown like any other. In a table it is a row.
fn bookmark(presenter: &Presenter, revision: Revision, ends_initial_events: bool, is_first: bool) -> Value {
    let mut presenter = presenter.clone();
    presenter.projection = None;
    let form = presenter.target.form();
    let mut object = schema::zero(&form.shape);
    form.stamp(&mut object);
    stored::set_revision(&mut object, revision);
    if !ends_initial_events {
        return presenter.single(object, is_first);
    }
    object.set_annotation("k8s.io/initial-events-end", "true");
    presenter.with_metadata().single(object, is_first)
}
