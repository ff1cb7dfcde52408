//! The stream of a watch.

use bytes::BytesMut;
use http_body_util::BodyExt;
use roadstead_model::{Status, Value};

use super::{Result, parse};
use crate::{CallError, ReplyBody};

const MAX_EVENT_BYTES: usize = 32 << 20;

/// What happened to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// It is new, or new to the selectors.
    Added,
    /// It has changed.
    Modified,
    /// It is gone, or has left the selectors.
    Deleted,
    /// Nothing: the object holds only the version that the watch has reached.
    Bookmark,
}

/// One event of a watch.
#[derive(Debug)]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The object afterwards, or as it last was.
    pub object: Value,
}

/// The events of a watch, each of at most 32 MiB. Dropping this ends the watch.
pub struct Events {
    body: ReplyBody,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no end of line.
    searched: usize,
}

impl Events {
    pub(super) fn new(body: ReplyBody) -> Self {
        Self { body, buffer: BytesMut::new(), searched: 0 }
    }

    /// The next event, or `None` once the server has ended the watch. An `ERROR` event is an error. Nothing is lost if
    /// the wait is given up.
    pub async fn next(&mut self) -> Result<Option<Event>> {
        let Some(line) = self.line().await? else { return Ok(None) };
        let mut event = parse(&line)?;
        let kind = match event["type"].str() {
            "ADDED" => EventKind::Added,
            "MODIFIED" => EventKind::Modified,
            "DELETED" => EventKind::Deleted,
            "BOOKMARK" => EventKind::Bookmark,
            "ERROR" => return Err(Status::from_value(&event["object"]).into()),
            _ => return Err(CallError::Transport("the reply is not a stream of watch events".into()).into()),
        };
        Ok(Some(Event { kind, object: event.take("object") }))
    }

    async fn line(&mut self) -> Result<Option<BytesMut>, CallError> {
        loop {
            if let Some(end) = self.buffer[self.searched..].iter().position(|byte| *byte == b'\n') {
                let line = self.buffer.split_to(std::mem::take(&mut self.searched) + end + 1);
                if line.trim_ascii().is_empty() {
                    continue;
                }
                return Ok(Some(line));
            }
            self.searched = self.buffer.len();
            if self.searched > MAX_EVENT_BYTES {
                return Err(CallError::TooLarge(MAX_EVENT_BYTES));
            }
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            if let Ok(data) = frame.map_err(|error| CallError::transport(&error))?.into_data() {
                self.buffer.extend_from_slice(&data);
            }
        }
    }
}
