//! The part of SPDY/3.1 in which a client runs a command at a kubelet.
//!
//! Kubernetes' SPDY has no flow control, and a kubelet opens no stream and sends no header that matters. So a client
//! compresses the headers of its few streams, and never has to expand any.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use http::HeaderName;
use tokio::io::{AsyncRead, AsyncReadExt, BufReader, copy, sink};

/// The name of the protocol in `Upgrade`.
pub(super) const SPDY: &str = "SPDY/3.1";

/// The header in which a client offers what it can speak over SPDY, and the server picks one.
pub(super) const STREAM_PROTOCOL: HeaderName = HeaderName::from_static("x-stream-protocol-version");

/// The most data that is put in one frame, or read of one at a time.
pub(super) const PIECE_BYTES: usize = 32 * 1024;

/// The top bit of a control frame, and the version.
const CONTROL: u32 = 0x8003_0000;
const SYN_STREAM: u32 = CONTROL | 1;
const SYN_REPLY: u32 = CONTROL | 2;
const RST_STREAM: u32 = CONTROL | 3;
const PING: u32 = CONTROL | 6;
const GOAWAY: u32 = CONTROL | 7;

/// The flag of a stream's last frame.
const FIN: u8 = 1;

/// The number of a stream. Those that a client opens are odd, and rise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct StreamId(pub u32);

/// What the server has said.
#[derive(Debug, PartialEq)]
pub(super) enum SpdyEvent {
    /// The server has accepted one more stream.
    Accepted,
    Data(StreamId, Bytes),
    /// The server sends no more on this stream.
    Ended(StreamId),
    /// A ping of the server's, which is to be sent back.
    Ping(u32),
}

fn frame(first_word: u32, flags: u8, payload: &[u8]) -> Vec<u8> {
    let second_word = u32::from(flags) << 24 | payload.len() as u32;
    [&first_word.to_be_bytes(), &second_word.to_be_bytes(), payload].concat()
}

/// The frames that open all of a connection's streams, each with its `streamType`.
pub(super) fn open<'a>(streams: impl Iterator<Item = (StreamId, &'a str)>) -> Vec<u8> {
    const INFALLIBLE: &str = "a vector accepts every write";
    // The headers of all frames are one zlib stream, which need not use SPDY's dictionary.
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::none());
    let mut frames = Vec::new();
    for (id, stream_type) in streams {
        let mut headers = 1_u32.to_be_bytes().to_vec();
        for text in ["streamtype", stream_type] {
            headers.extend((text.len() as u32).to_be_bytes());
            headers.extend(text.bytes());
        }
        zlib.write_all(&headers).and_then(|()| zlib.flush()).expect(INFALLIBLE);

        // It has no parent, the first priority and no credential.
        let payload = [&id.0.to_be_bytes()[..], &[0; 6], &std::mem::take(zlib.get_mut())].concat();
        frames.extend(frame(SYN_STREAM, 0, &payload));
    }
    frames
}

/// A frame with at most [`PIECE_BYTES`] of a stream.
pub(super) fn data(id: StreamId, piece: &[u8]) -> Vec<u8> {
    frame(id.0, 0, piece)
}

/// The frame that ends the client's half of a stream.
pub(super) fn end(id: StreamId) -> Vec<u8> {
    frame(id.0, FIN, &[])
}

/// The frame of a ping. A client's own pings have odd numbers.
pub(super) fn ping(number: u32) -> Vec<u8> {
    frame(PING, 0, &number.to_be_bytes())
}

/// Reads the server's frames, in bounded memory.
pub(super) struct Reader<R> {
    input: BufReader<R>,
    unfinished: Option<Unfinished>,
}

/// What is left of a frame of a stream.
struct Unfinished {
    id: StreamId,
    bytes: usize,
    is_last: bool,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(input: R) -> Self {
        Self { input: BufReader::new(input), unfinished: None }
    }

    /// Fails once the connection has ended, in whatever way.
    pub async fn next(&mut self) -> io::Result<SpdyEvent> {
        loop {
            let received = match self.unfinished.take() {
                Some(frame) => self.go_on_with(frame).await?,
                None => self.begin_frame().await?,
            };
            if let Some(received) = received {
                return Ok(received);
            }
        }
    }

    async fn go_on_with(&mut self, mut frame: Unfinished) -> io::Result<Option<SpdyEvent>> {
        if frame.bytes == 0 {
            return Ok(frame.is_last.then_some(SpdyEvent::Ended(frame.id)));
        }
        let mut piece = vec![0; frame.bytes.min(PIECE_BYTES)];
        self.input.read_exact(&mut piece).await?;
        frame.bytes -= piece.len();
        Ok(Some(SpdyEvent::Data(self.unfinished.insert(frame).id, piece.into())))
    }

    async fn begin_frame(&mut self) -> io::Result<Option<SpdyEvent>> {
        let (first_word, second_word) = (self.input.read_u32().await?, self.input.read_u32().await?);
        let (is_last, length) = ((second_word >> 24) as u8 & FIN != 0, second_word & 0x00ff_ffff);
        if first_word >> 31 == 0 {
            self.unfinished = Some(Unfinished { id: StreamId(first_word), bytes: length as usize, is_last });
            return Ok(None);
        }

        // Every control frame begins with a number, which for most is that of a stream.
        let mut payload = (&mut self.input).take(length.into());
        let number = payload.read_u32().await?;
        copy(&mut payload, &mut sink()).await?;
        match first_word {
            SYN_REPLY => {
                self.unfinished = Some(Unfinished { id: StreamId(number), bytes: 0, is_last });
                Ok(Some(SpdyEvent::Accepted))
            }
            RST_STREAM => Ok(Some(SpdyEvent::Ended(StreamId(number)))),
            PING if number % 2 == 0 => Ok(Some(SpdyEvent::Ping(number))),
            GOAWAY => Err(io::ErrorKind::ConnectionAborted.into()),
            _ => Ok(None),
        }
    }
}
