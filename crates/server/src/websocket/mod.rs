//! WebSockets: the handshake, the open connection, and watches and logs as messages.

mod delivery;
mod framing;
mod handshake;
mod socket;

pub(crate) use self::delivery::WebSocketDelivery;
pub(crate) use self::handshake::Handshake;
pub(crate) use self::socket::WebSocket;
