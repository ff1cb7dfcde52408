//! A kubelet that speaks SPDY and no WebSocket, like one in front of an older container runtime.
//!
//! | Command | Does |
//! |---|---|
//! | `cat`, and an attach | Echoes its input until that ends |
//! | `size` | Prints the first size of its terminal |
//! | `false` | Complains, and exits with 3 |
//! | `missing` | Cannot be started |
//! | `refused` | Gets 403 |
//! | `lost` | Prints a word, and then the connection breaks |
//!
//! A forwarded port echoes the bytes of its connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use roadstead_model::{Value, value};

use super::{Certificate, Mock};

/// The types of streams, in the order in which Go opens them.
const STREAM_TYPES: [&str; 5] = ["error", "stdin", "stdout", "stderr", "resize"];

pub struct Kubelet {
    pub port: u16,
    is_stopped: Arc<AtomicBool>,
}

impl Kubelet {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let kubelet = Self { port: listener.local_addr().unwrap().port(), is_stopped: Arc::default() };
        let (config, is_stopped) = (Mock::tls(&Certificate::authority("nodes").server()), kubelet.is_stopped.clone());
        thread::spawn(move || {
            for tcp in listener.incoming().take_while(|_| !is_stopped.load(Ordering::Relaxed)) {
                let tls = rustls::ServerConnection::new(config.clone()).unwrap();
                let stream = BufReader::new(rustls::StreamOwned::new(tls, tcp.unwrap()));
                thread::spawn(|| Connection { stream, streams: Vec::new() }.serve());
            }
        });
        kubelet
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}

struct Connection {
    stream: BufReader<rustls::StreamOwned<rustls::ServerConnection, TcpStream>>,
    /// The number and type of each stream.
    streams: Vec<(u32, &'static str)>,
}

/// A frame of SPDY.
struct Frame {
    /// A stream's number, or a control frame's version and type.
    first_word: u32,
    is_last: bool,
    payload: Vec<u8>,
}

impl Connection {
    fn serve(mut self) -> io::Result<()> {
        let head: Vec<_> = (&mut self.stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let head = head.join("\n").to_lowercase();
        assert!(!head.contains("authorization"), "{head}");
        let protocol = if head.contains(" /portforward/") { "portforward.k8s.io" } else { "v4.channel.k8s.io" };
        let is_usable = head.starts_with("post") && head.contains("upgrade: spdy/3.1") && head.contains(protocol);
        if head.starts_with("get /containerlogs/") {
            return self.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
        }
        if !is_usable || head.contains("command=refused") {
            return self.write(b"HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: 4\r\n\r\nno.\n");
        }
        let agreement = format!("Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: {protocol}");
        self.write(format!("HTTP/1.1 101 Switching Protocols\r\n{agreement}\r\n\r\n").as_bytes())?;
        if protocol == "portforward.k8s.io" {
            return self.echo();
        }
        self.accept_streams(&head)?;
        self.run(&head)
    }

    fn echo(&mut self) -> io::Result<()> {
        let mut piece = [0; 4096];
        loop {
            match self.stream.read(&mut piece)? {
                0 => return Ok(()),
                length => self.write(&piece[..length])?,
            }
        }
    }

    fn accept_streams(&mut self, head: &str) -> io::Result<()> {
        let has = |option: &str| head.contains(&format!("{option}=1"));
        let wanted = [true, has("input"), has("output"), has("error") && !has("tty"), has("tty")];
        let types: Vec<_> = STREAM_TYPES.into_iter().zip(wanted).filter_map(|(name, is)| is.then_some(name)).collect();
        for expected in &types {
            let opening = self.read()?;
            assert_eq!(opening.first_word, 0x8003_0001);
            // Go compresses the headers with a dictionary, so its streams are told by their order.
            let names = |name: &&str| opening.payload.windows(name.len()).any(|it| it == name.as_bytes());
            let stream_type = types.iter().copied().find(names).unwrap_or(expected);
            self.streams.push((u32::from_be_bytes(opening.payload[..4].try_into().unwrap()), stream_type));

            // No headers, as one stored block and a flush. Only the first has zlib's own header.
            let zlib: &[u8] = if self.streams.len() == 1 { b"\x78\x01" } else { b"" };
            let headers = [zlib, b"\0\x04\0\xfb\xff\0\0\0\0", b"\0\0\0\xff\xff"].concat();
            self.send(0x8003_0002, &[&opening.payload[..4], &headers].concat())?;
        }
        Ok(())
    }

    fn run(&mut self, head: &str) -> io::Result<()> {
        let command = head.split_once("command=").and_then(|(_, rest)| rest.split(['&', ' ']).next());
        let mut status = value!({"metadata": {}, "status": "Success"});
        match command.unwrap_or("cat") {
            "cat" => loop {
                let input = self.read_from("stdin")?;
                self.print("stdout", &input.payload)?;
                if input.is_last {
                    break;
                }
            },
            "size" => {
                let size = self.read_from("resize")?;
                self.print("stdout", &size.payload)?;
            }
            "false" => {
                self.print("stderr", b"no\n")?;
                let details = value!({"causes": [{"reason": "ExitCode", "message": "3"}]});
                status = value!({"status": "Failure", "reason": "NonZeroExitCode", "details": details});
            }
            "lost" => return self.print("stdout", b"half"),
            _ => status = value!({"status": "Failure", "message": "executable file not found", "code": 500}),
        }
        self.finish(&status)
    }

    fn finish(&mut self, status: &Value) -> io::Result<()> {
        self.print("error", status.to_string().as_bytes())?;
        for (id, _) in self.streams.clone() {
            self.send(0x8003_0003, &[id.to_be_bytes(), 5_u32.to_be_bytes()].concat())?;
        }
        io::copy(&mut self.stream, &mut io::sink()).map(drop)
    }

    fn id(&self, stream_type: &str) -> u32 {
        self.streams.iter().find(|(_, known)| *known == stream_type).unwrap().0
    }

    fn read_from(&mut self, stream_type: &str) -> io::Result<Frame> {
        loop {
            let frame = self.read()?;
            if frame.first_word == self.id(stream_type) {
                return Ok(frame);
            }
        }
    }

    fn print(&mut self, stream_type: &str, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() { Ok(()) } else { self.send(self.id(stream_type), bytes) }
    }

    fn read(&mut self) -> io::Result<Frame> {
        let mut head = [0; 8];
        self.stream.read_exact(&mut head)?;
        let head = u64::from_be_bytes(head);
        let mut payload = vec![0; head as usize & 0xff_ffff];
        self.stream.read_exact(&mut payload)?;
        Ok(Frame { first_word: (head >> 32) as u32, is_last: head >> 24 & 1 == 1, payload })
    }

    fn send(&mut self, first_word: u32, payload: &[u8]) -> io::Result<()> {
        self.write(&[&first_word.to_be_bytes(), &(payload.len() as u32).to_be_bytes(), payload].concat())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)?;
        self.stream.get_mut().flush()
    }
}
