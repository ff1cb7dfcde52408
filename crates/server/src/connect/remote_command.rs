//! `exec` and `attach` for a client of `v5.channel.k8s.io`, whose WebSocket is translated to SPDY for the kubelet.
//!
//! Only that version can end a command's input, and few container runtimes speak it. Each message begins with the number of
//! its channel, and each channel becomes a stream.

use std::time::Duration;

use bytes::Bytes;
use http::Response;
use roadstead_api::Result;
use roadstead_model::{Status, Value, json, value};
use roadstead_outbound::{Relayed, Switched};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_websockets::CloseCode;

use super::kubelet::read_refusal;
use super::spdy::{self, SpdyEvent, StreamId};
use crate::reply::Reply;
use crate::websocket::{Handshake, WebSocket};

pub(super) const PROTOCOL: &str = "v5.channel.k8s.io";

/// The protocols that the kubelet is offered. Over SPDY the two are the same, and both end with a `Status`.
pub(super) const KUBELET_PROTOCOLS: [&str; 2] = [PROTOCOL, "v4.channel.k8s.io"];

/// The longest message of a client, as in Kubernetes.
pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;
const MAX_STATUS_BYTES: usize = 64 * 1024;

/// How long a command may be without input and output.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4 * 3600);
/// How long the kubelet has to accept the streams.
const OPENING_TIMEOUT: Duration = Duration::from_secs(30);
/// Keeps whatever lies between here and the kubelet from dropping a quiet connection.
const PING_INTERVAL: Duration = Duration::from_secs(5);

/// In place of a channel's number: the client ends the channel whose number follows.
const END_OF_CHANNEL: u8 = 255;

#[derive(Clone, Copy, PartialEq)]
enum Channel {
    Stdin = 0,
    Stdout = 1,
    Stderr = 2,
    /// Carries how the command has ended.
    Error = 3,
    Resize = 4,
}

impl Channel {
    fn stream(self) -> StreamId {
        StreamId(2 * self as u32 + 1)
    }

    fn stream_type(self) -> &'static str {
        match self {
            Self::Stdin => "stdin",
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
            Self::Error => "error",
            Self::Resize => "resize",
        }
    }

    fn is_input(self) -> bool {
        matches!(self, Self::Stdin | Self::Resize)
    }

    fn message(self, bytes: &[u8]) -> Vec<u8> {
        [&[self as u8], bytes].concat()
    }
}

/// The channels that these `PodExecOptions` or `PodAttachOptions` ask for. A terminal has no error output of its own.
fn channels(options: &Value) -> Vec<Channel> {
    let has = |name: &str| options[name].is_true();
    let all = [
        (Channel::Stdin, has("stdin")),
        (Channel::Stdout, has("stdout")),
        (Channel::Stderr, has("stderr") && !has("tty")),
        (Channel::Error, true),
        (Channel::Resize, has("tty")),
    ];
    all.into_iter().filter_map(|(channel, is_wanted)| is_wanted.then_some(channel)).collect()
}

/// Accepts the client, and only then calls the `kubelet`: whatever goes wrong there arrives as the command's `Status`.
pub(super) fn translate(
    handshake: Handshake<'_>,
    options: &Value,
    kubelet: impl Future<Output = Result<Switched>> + Send + 'static,
) -> Reply {
    if let Some(refusal) = handshake.fault() {
        return refusal;
    }
    let channels = channels(options);
    // An empty message on this channel tells the client that it is connected.
    let first_output = match (options["stdout"].is_true(), options["stderr"].is_true()) {
        (true, _) => Channel::Stdout,
        (false, true) => Channel::Stderr,
        (false, false) => Channel::Error,
    };
    handshake.accept(Some(PROTOCOL), MAX_MESSAGE_BYTES, move |client| async move {
        if client.send(first_output.message(&[])).await.is_ok() {
            let ending = run(&client, channels, kubelet).await.unwrap_or_else(|failure| failure.to_value());
            client.send(Channel::Error.message(&without_kind(ending))).await.ok();
        }
        client.close(CloseCode::NORMAL_CLOSURE).await;
        Ok(())
    })
}

fn without_kind(mut status: Value) -> Vec<u8> {
    status.take("apiVersion");
    status.take("kind");
    let mut bytes = Vec::new();
    Status::write_json(&status, &mut bytes);
    bytes
}

/// The `Status` with which the command ends.
async fn run(
    client: &WebSocket,
    channels: Vec<Channel>,
    kubelet: impl Future<Output = Result<Switched>>,
) -> Result<Value> {
    let connection = match kubelet.await.map_err(|failure| Status::internal(&failure.message))? {
        Switched::Agreed { connection, .. } => connection,
        Switched::Refused(reply) => return Err(refusal(reply).await),
    };
    let (from_kubelet, to_kubelet) = tokio::io::split(connection);
    let session = Session { client, channels, all_accepted: Notify::new(), activity: Notify::new() };
    let (pings, pings_to_answer) = mpsc::channel(1);
    tokio::select! {
        reported = session.pass_output(from_kubelet, pings) => ending(&reported?),
        why = session.pass_input(to_kubelet, pings_to_answer) => Err(Status::internal(why)),
        () = session.idle() => Err(Status::internal("the command has been idle for too long")),
    }
}

async fn refusal(reply: Response<Relayed>) -> Status {
    let text = read_refusal(reply).await;
    match json::parse(text.as_bytes()) {
        Ok(parsed) if parsed.value["kind"] == "Status" => Status::from_value(&parsed.value),
        _ => Status::internal(format_args!("unable to upgrade connection: {}", text.trim())),
    }
}

/// The command's final `Status`, from what the kubelet has written on the error stream.
fn ending(reported: &[u8]) -> Result<Value> {
    // Kubernetes takes this for success, so that a script goes on as if a half-run command had finished.
    if reported.is_empty() {
        return Err(Status::internal("the connection to the kubelet was lost before the command ended"));
    }
    let status = json::parse(reported).unwrap_or_default().value;
    let exit_code = status.at("details.causes").items().iter().find(|cause| cause["reason"] == "ExitCode");
    let exit_code = exit_code.and_then(|cause| cause["message"].str().parse::<u8>().ok());
    match (status["status"].str(), exit_code) {
        ("Success", _) => Ok(value!({"metadata": {}, "status": "Success"})),
        ("Failure", Some(code)) if status["reason"] == "NonZeroExitCode" => Ok(value!({
            "metadata": {},
            "status": "Failure",
            "message": format!("command terminated with non-zero exit code: command terminated with exit code {code}"),
            "reason": "NonZeroExitCode",
            "details": {"causes": [{"reason": "ExitCode", "message": code.to_string()}]},
        })),
        ("Failure", _) => Err(Status::internal(status["message"].str())),
        _ => {
            Err(Status::internal(format_args!("error stream protocol error: {:?}", String::from_utf8_lossy(reported))))
        }
    }
}

/// A command under way. Its two directions never wait for each other.
struct Session<'a> {
    client: &'a WebSocket,
    channels: Vec<Channel>,
    /// Notified once the kubelet has accepted every stream. It drops what arrives on one that it has not accepted yet.
    all_accepted: Notify,
    activity: Notify,
}

impl Session<'_> {
    async fn idle(&self) {
        while timeout(IDLE_TIMEOUT, self.activity.notified()).await.is_ok() {}
    }

    /// Passes output on until the kubelet has no more, and returns what it wrote on the error stream.
    async fn pass_output(&self, kubelet: impl AsyncRead + Unpin, pings: mpsc::Sender<u32>) -> Result<Vec<u8>> {
        let mut frames = spdy::Reader::new(kubelet);
        let mut open: Vec<_> = self.channels.iter().copied().filter(|channel| !channel.is_input()).collect();
        let (mut accepted, mut reported) = (0, Vec::new());
        while !open.is_empty()
            && let Ok(received) = frames.next().await
        {
            match received {
                SpdyEvent::Accepted => {
                    accepted += 1;
                    if accepted == self.channels.len() {
                        self.all_accepted.notify_one();
                    }
                }
                SpdyEvent::Data(id, bytes) => match open.iter().find(|channel| channel.stream() == id) {
                    Some(Channel::Error) => reported.extend(bytes.iter().take(MAX_STATUS_BYTES - reported.len())),
                    Some(channel) => {
                        self.activity.notify_one();
                        self.client.send(channel.message(&bytes)).await.map_err(Status::internal)?;
                    }
                    None => {}
                },
                SpdyEvent::Ended(id) => open.retain(|channel| channel.stream() != id),
                // One answer at a time is enough to show that this end is alive.
                SpdyEvent::Ping(number) => drop(pings.try_send(number)),
            }
        }
        Ok(reported)
    }

    /// Opens the streams and passes input on. It returns only if the session cannot go on, and says why.
    async fn pass_input(&self, mut kubelet: impl AsyncWrite + Unpin, mut pings: mpsc::Receiver<u32>) -> &'static str {
        let streams = self.channels.iter().map(|channel| (channel.stream(), channel.stream_type()));
        write(&mut kubelet, &spdy::open(streams)).await;
        if timeout(OPENING_TIMEOUT, self.all_accepted.notified()).await.is_err() {
            return "the kubelet has not accepted the command's streams";
        }

        let mut open: Vec<_> = self.channels.iter().copied().filter(|channel| channel.is_input()).collect();
        let mut ticks = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = ticks.tick() => write(&mut kubelet, &spdy::ping(1)).await,
                Some(number) = pings.recv() => write(&mut kubelet, &spdy::ping(number)).await,
                message = self.client.receive() => {
                    let Some(message) = message else { return "the client has gone" };
                    self.activity.notify_one();
                    if let Err(why) = forward(message, &mut open, &mut kubelet).await {
                        return why;
                    }
                }
            }
        }
    }
}

/// Passes on one message of the client. One for a channel that is not `open` is dropped.
async fn forward(
    message: Bytes,
    open: &mut Vec<Channel>,
    kubelet: &mut (impl AsyncWrite + Unpin),
) -> Result<(), &'static str> {
    match message[..] {
        [] => {}
        [END_OF_CHANNEL, number] if number <= Channel::Resize as u8 => {
            if let Some(position) = open.iter().position(|channel| *channel as u8 == number) {
                write(kubelet, &spdy::end(open.remove(position).stream())).await;
            }
        }
        [END_OF_CHANNEL, ..] => return Err("the client has ended a channel that does not exist"),
        [number, ref bytes @ ..] => {
            if let Some(channel) = open.iter().find(|channel| **channel as u8 == number) {
                for piece in bytes.chunks(spdy::PIECE_BYTES) {
                    write(kubelet, &spdy::data(channel.stream(), piece)).await;
                }
            }
        }
    }
    Ok(())
}

/// Writes to the kubelet and ignores a failure, which the output direction will notice: a command may end with input
/// unread, and its `Status` is still to come.
async fn write(kubelet: &mut (impl AsyncWrite + Unpin), frames: &[u8]) {
    if kubelet.write_all(frames).await.is_ok() {
        kubelet.flush().await.ok();
    }
}
