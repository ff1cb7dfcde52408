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
