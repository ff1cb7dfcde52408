use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, duplex, split};

use super::*;

/// A tunnel whose other end echoes each connection to `echo`, and refuses the rest.
async fn to_echo() -> Tunnel {
    let (near, far) = duplex(1000);
    tokio::spawn(Tunnel::serve(TunnelSocket::dialed(far), |request| {
        if request.destination() == "echo" {
            let (mut from, mut to) = split(request.accept().unwrap());
            tokio::spawn(async move { copy(&mut from, &mut to).await.and(to.shutdown().await) });
        }
    }));
    let (tunnel, working) = Tunnel::over(TunnelSocket::accepted(near)).await.unwrap();
    tokio::spawn(working);
    tunnel
}

#[tokio::test]
async fn a_connection_that_nobody_reads_holds_up_no_other() {
    let tunnel = to_echo().await;
    let mut unread = tunnel.open("echo").await.unwrap();
    let flood = tokio::spawn(async move { unread.write_all(&vec![1; 8 << 20]).await });

    let sent: Vec<u8> = (0..3_000_000_u32).map(|number| (number % 251) as u8).collect();
    let (mut from, mut to) = split(tunnel.open("echo").await.unwrap());
    let mut received = Vec::new();
    let sending = async { to.write_all(&sent).await.and(to.shutdown().await) };
    tokio::try_join!(sending, from.read_to_end(&mut received)).unwrap();
    assert!(received == sent);
    assert!(!flood.is_finished(), "what nobody reads must not be taken in");
}

#[tokio::test]
async fn refused_and_dropped_connections_leave_the_tunnel_open() {
    let tunnel = to_echo().await;
    for _ in 0..1500 {
        assert!(tunnel.open("elsewhere").await.is_err());
        tunnel.open("echo").await.unwrap().write_all(b"never read").await.unwrap();
    }
}

/// The frames are the examples of RFC 6455, section 5.7, as binary where they are text there.
#[tokio::test]
async fn frames_may_be_masked_split_or_long_and_pings_are_answered() {
    let (near, mut far) = duplex(1 << 20);
    let (mut bytes, carrying) = TunnelSocket::accepted(near).into_bytes();
    let carrying = tokio::spawn(carrying);
    far.write_all(b"\x82\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58").await.unwrap();
    far.write_all(b"\x02\x03Hel\x89\x05Hello\x80\x02lo").await.unwrap();
    far.write_all(&[b"\x82\x7f\0\0\0\0\0\x01\0\0", &[b'!'; 1 << 16][..]].concat()).await.unwrap();

    let mut received = vec![0; 10 + (1 << 16)];
    bytes.read_exact(&mut received).await.unwrap();
    assert!(received.starts_with(b"HelloHello!") && received.ends_with(b"!"));
    let mut pong = [0; 7];
    far.read_exact(&mut pong).await.unwrap();
    assert_eq!(&pong, b"\x8a\x05Hello");

    far.write_all(b"\x81\x05Hello").await.unwrap();
    assert_eq!(carrying.await.unwrap().kind(), io::ErrorKind::InvalidData);
}
