//! `portforward` for a client that wraps SPDY in a WebSocket, as kubectl does. The kubelet gets the bare SPDY.

use bytes::BytesMut;
use roadstead_api::Result;
use roadstead_outbound::Switched;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_websockets::CloseCode;

use super::kubelet::upgraded_or_refused;
use super::remote_command::MAX_MESSAGE_BYTES;
use super::spdy::{PIECE_BYTES, STREAM_PROTOCOL};
use crate::media;
use crate::reply::Reply;
use crate::websocket::{Handshake, WebSocket};

/// How the subprotocols of such a client begin. The rest is what it speaks over SPDY.
const PREFIX: &str = "SPDY/3.1+";

/// The protocols that the client offers for the inside of its tunnel.
pub(super) fn tunnelled<'a>(handshake: &Handshake<'a>) -> Vec<&'a str> {
    let wrapped = handshake.protocols().filter_map(|name| name.strip_prefix(PREFIX));
    wrapped.filter(|name| name.ends_with(".k8s.io")).collect()
}

/// Accepts the client once the `kubelet` has agreed, with the protocol that it has chosen.
pub(super) async fn tunnel(handshake: Handshake<'_>, kubelet: impl Future<Output = Result<Switched>>) -> Result<Reply> {
    if let Some(refusal) = handshake.fault() {
        return Ok(refusal);
    }
    let (headers, connection) = match kubelet.await? {
        Switched::Agreed { headers, connection } => (headers, connection),
        Switched::Refused(reply) => return upgraded_or_refused(reply),
    };
    let chosen = media::text(headers.get(STREAM_PROTOCOL));
    let protocol = handshake.protocols().find(|offered| offered.strip_prefix(PREFIX) == Some(chosen));
    Ok(handshake.accept(protocol, MAX_MESSAGE_BYTES, |client| async move {
        join(&client, connection).await;
        client.close(CloseCode::NORMAL_CLOSURE).await;
        Ok(())
    }))
}

/// Returns when either side has ended.
async fn join(client: &WebSocket, kubelet: impl AsyncRead + AsyncWrite) {
    let (mut from_kubelet, mut to_kubelet) = tokio::io::split(kubelet);
    let up = async {
        while let Some(bytes) = client.receive().await {
            // A kubelet that takes no more may still have something to say.
            if to_kubelet.write_all(&bytes).await.is_ok() {
                to_kubelet.flush().await.ok();
            }
        }
    };
    let down = async {
        let mut piece = BytesMut::with_capacity(PIECE_BYTES);
        while let Ok(1..) = from_kubelet.read_buf(&mut piece).await
            && client.send(piece.split()).await.is_ok()
        {
            piece.reserve(PIECE_BYTES);
        }
    };
    tokio::select! {
        () = up => {}
        () = down => {}
    }
}
