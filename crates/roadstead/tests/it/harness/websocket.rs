//! A WebSocket client that shows each frame as it was sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use roadstead_model::{Value, json};
use rustls::{ClientConnection, StreamOwned};

use super::{ADMIN_TOKEN, Endpoint, PATIENCE};

/// One whole frame.
#[derive(Clone, Debug, PartialEq)]
pub enum Frame {
    Text(String),
    Binary(Vec<u8>),
    Close(u16),
    Ping(Vec<u8>),
    Pong(Vec<u8>),
}

pub struct WebSocket {
    /// The code of the reply to the handshake.
    pub code: u16,
    /// That reply's header lines.
    pub head: Vec<String>,
    stream: BufReader<StreamOwned<ClientConnection, TcpStream>>,
}

impl Endpoint {
    /// Asks for a WebSocket as `admin`. Each of `changes` sets a header, or with an empty value leaves it out.
    pub fn websocket(&self, path: &str, changes: &[(&str, &str)]) -> WebSocket {
        let credential = format!("Bearer {ADMIN_TOKEN}");
        let usual = [
            ("host", "localhost"),
            ("authorization", &credential),
            ("connection", "keep-alive, Upgrade"),
            ("upgrade", "websocket"),
            ("origin", "https://localhost"),
            ("sec-websocket-version", "13"),
            // The sample of RFC 6455.
            ("sec-websocket-key", "dGhlIHNhbXBsZSBub25jZQ=="),
        ];
        let kept = usual.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        let headers = kept.chain(changes).filter(|(_, value)| !value.is_empty());
        let lines: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();

        let prefix = self.prefix();
        let tcp = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        tcp.set_read_timeout(Some(PATIENCE)).unwrap();
        let tls = ClientConnection::new(self.tls().into(), "localhost".try_into().unwrap()).unwrap();
        let mut stream = BufReader::new(StreamOwned::new(tls, tcp));
        stream.get_mut().write_all(format!("GET {prefix}{path} HTTP/1.1\r\n{lines}\r\n").as_bytes()).unwrap();

        let mut head: Vec<_> = (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let code = head.remove(0).split(' ').nth(1).unwrap().parse().unwrap();
        WebSocket { code, head, stream }
    }
}

impl WebSocket {
    /// The first value of a header of the reply, or `""`.
    pub fn header(&self, name: &str) -> &str {
        let mut headers = self.head.iter().filter_map(|line| line.split_once(':'));
        headers.find(|(known, _)| known.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value.trim())
    }

    pub fn send(&mut self, frame: Frame) {
        let (opcode, payload) = match frame {
            Frame::Text(text) => (1, text.into_bytes()),
            Frame::Binary(bytes) => (2, bytes),
            Frame::Close(code) => (8, code.to_be_bytes().into()),
            Frame::Ping(bytes) => (9, bytes),
            Frame::Pong(bytes) => (10, bytes),
        };
        let length = match payload.len() {
            short @ ..126 => vec![0x80 | short as u8],
            medium @ ..65536 => [&[0x80 | 126][..], &(medium as u16).to_be_bytes()].concat(),
            long => [&[0x80 | 127][..], &(long as u64).to_be_bytes()].concat(),
        };
        let mask = [1, 2, 3, 4];
        let masked: Vec<_> = payload.iter().zip(mask.iter().cycle()).map(|(byte, key)| byte ^ key).collect();
        self.stream.get_mut().write_all(&[&[0x80 | opcode], &length[..], &mask, &masked].concat()).unwrap();
    }

    /// The next event of a watch in JSON, which must come.
    #[track_caller]
    pub fn event(&mut self) -> Value {
        match self.next() {
            Some(Frame::Text(line)) if line.ends_with("}\n") => json::parse(line.as_bytes()).unwrap().value,
            other => panic!("wanted an event: {other:?}"),
        }
    }

    fn bytes(&mut self, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.stream.read_exact(&mut bytes).ok().map(|()| bytes)
    }
}

impl Iterator for WebSocket {
    type Item = Frame;

    /// The next frame, or `None` once the connection has ended.
    fn next(&mut self) -> Option<Frame> {
        assert_eq!(self.code, 101, "{:?}", self.head);
        let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte));
        let start = self.bytes(2)?;
        let length = match start[1] {
            126 => number(&self.bytes(2)?),
            127 => number(&self.bytes(8)?),
            short => short.into(),
        };
        let payload = self.bytes(length)?;
        Some(match start[0] {
            0x81 => Frame::Text(String::from_utf8(payload).unwrap()),
            0x82 => Frame::Binary(payload),
            0x88 => Frame::Close(number(&payload[..payload.len().min(2)]) as u16),
            0x89 => Frame::Ping(payload),
            0x8a => Frame::Pong(payload),
            other => panic!("a frame begins with {other:#x}"),
        })
    }
}
