//! How near reads come to what TLS and loopback allow: Roadstead beside a server that only sends the same bytes again.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use crate::harness::{Certificate, Mock, Server};
use crate::load::{scaled, wrk_rate};
use crate::objects::number;
use crate::speed::{PODS, fill_with_pods};

pub fn run() {
    let server = Server::start_with(&["--disable-admission-plugins=ServiceAccount"]);
    fill_with_pods(&server, scaled(10_000));
    let reads = [
        ("Gets", format!("{PODS}/{}", number(0)), 32),
        ("Lists of 10,000 pods", PODS.into(), 2),
        ("Lists of 100 by label", format!("{PODS}?labelSelector=shard%3D7"), 8),
    ];
    println!("| A second | Roadstead | The bytes alone | Share |\n|---|--:|--:|--:|");
    for (name, path, connections) in reads {
        let runtime = Runtime::new().unwrap();
        let url = runtime.block_on(repeat(&server.admin().get(&path).bytes));
        let [ours, limit] = [server.url(), url].map(|url| wrk_rate(&(url + &path), connections, 5, &[]));
        println!("| {name} | {ours:.0} | {limit:.0} | {:.0}% |", ours / limit * 100.0);
    }
}

/// Starts a server that answers whatever it reads with this body, and returns its URL.
async fn repeat(body: &[u8]) -> String {
    let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len());
    let reply: Arc<[u8]> = [head.as_bytes(), body].concat().into();
    let tls = TlsAcceptor::from(Mock::tls(&Certificate::authority("bench").server()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(answer(socket, tls.clone(), reply.clone()));
        }
    });
    url
}

async fn answer(socket: TcpStream, tls: TlsAcceptor, reply: Arc<[u8]>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (mut stream, mut request) = (tls.accept(socket).await?, [0; 1024]);
    while stream.read(&mut request).await? > 0 {
        stream.write_all(&reply).await?;
        stream.flush().await?;
    }
    Ok(())
}
