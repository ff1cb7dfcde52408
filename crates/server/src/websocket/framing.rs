//! Cuts the body of a watch or a log into messages, wherever its pieces end.

use std::io::BufRead;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, Bytes, BytesMut};
use roadstead_api::Result;
use roadstead_model::Status;
use tokio_websockets::Message;

/// The largest event of a member that is passed on.
const MAX_EVENT_BYTES: usize = 32 << 20;

/// The most of a log in one message, as in Kubernetes.
const LOG_MESSAGE_BYTES: usize = 2048;

/// How a body becomes messages.
#[derive(Clone, Copy, Debug)]
pub(super) enum Framing {
    /// Each line of JSON is a text message, with its line feed.
    Lines,
    /// Each event of protobuf is a binary message, without the length that precedes it.
    Prefixed,
    /// The bytes go as they come, in binary messages.
    Binary,
    /// The bytes go as they come, in text messages, each of which is base64 of its own.
    Base64,
}

pub(super) struct Cutter {
    framing: Framing,
    unsent: BytesMut,
    /// How many of the unsent bytes are known to hold no line feed.
    searched: usize,
}

impl Cutter {
    pub fn new(framing: Framing) -> Self {
        Self { framing, unsent: BytesMut::new(), searched: 0 }
    }

    /// The empty message by which the client of a log learns that it is connected.
    pub fn greeting(&self) -> Option<Message> {
        match self.framing {
            Framing::Lines | Framing::Prefixed => None,
            Framing::Binary => Some(Message::binary("")),
            Framing::Base64 => Some(Message::text("")),
        }
    }

    /// Takes the body's next piece, once all whole messages have been taken out.
    pub fn feed(&mut self, piece: Bytes) -> Result<()> {
        if self.unsent.is_empty() {
            self.unsent = piece.into();
        } else if self.unsent.len() <= MAX_EVENT_BYTES {
            self.unsent.extend_from_slice(&piece);
        } else {
            return Err(Status::new(502, "", format_args!("an event is longer than {MAX_EVENT_BYTES} bytes")));
        }
        Ok(())
    }

    fn take(&mut self, length: usize) -> Bytes {
        self.unsent.split_to(length.min(self.unsent.len())).freeze()
    }

    fn line(&mut self) -> Option<Bytes> {
        self.searched += (&self.unsent[self.searched..]).skip_until(b'\n').ok()?;
        if !self.unsent[..self.searched].ends_with(b"\n") {
            return None;
        }
        let length = std::mem::take(&mut self.searched);
        Some(self.take(length))
    }

    fn prefixed(&mut self) -> Option<Bytes> {
        let (prefix, rest) = self.unsent.split_first_chunk()?;
        let length = u32::from_be_bytes(*prefix) as usize;
        if rest.len() < length {
            return None;
        }
        self.unsent.advance(size_of::<u32>());
        Some(self.take(length))
    }
}

impl Iterator for Cutter {
    type Item = Message;

    /// The next message that is whole.
    fn next(&mut self) -> Option<Message> {
        if self.unsent.is_empty() {
            // An idle watch must not keep the room of its largest event.
            self.unsent = BytesMut::new();
            return None;
        }
        match self.framing {
            Framing::Lines => self.line().map(Message::text),
            Framing::Prefixed => self.prefixed().map(Message::binary),
            Framing::Binary => Some(Message::binary(self.take(LOG_MESSAGE_BYTES))),
            Framing::Base64 => Some(Message::text(BASE64_STANDARD.encode(self.take(LOG_MESSAGE_BYTES)))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_do_not_depend_on_where_the_pieces_end() {
        for (framing, body, expected) in [
            (Framing::Lines, "{}\n[1]\n{", ["{}\n", "[1]\n"]),
            (Framing::Prefixed, "\0\0\0\x02a\n\0\0\0\x01b\0\0", ["a\n", "b"]),
        ] {
            for size in 1..=body.len() {
                let (mut cutter, mut messages) = (Cutter::new(framing), Vec::new());
                for piece in body.as_bytes().chunks(size) {
                    cutter.feed(Bytes::copy_from_slice(piece)).unwrap();
                    messages.extend(cutter.by_ref().map(|message| Bytes::from(message.into_payload())));
                }
                assert_eq!(messages, expected, "{framing:?} in pieces of {size}");
            }
        }
    }

    #[test]
    fn an_event_without_an_end_is_given_up() {
        let mut cutter = Cutter::new(Framing::Prefixed);
        cutter.feed(vec![0xff; MAX_EVENT_BYTES + 1].into()).unwrap();
        assert!(cutter.next().is_none());
        assert!(cutter.feed("more".into()).is_err());
    }
}
