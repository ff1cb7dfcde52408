use std::net::SocketAddr;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::environment::Environment;
use crate::connect::Duplex;
use crate::testing::{Reply, Server, acceptor, certify, get};
use crate::{Client, Options, Proxy};

#[test]
fn no_proxy_means_what_it_means_in_go() {
    let list = " Example.com, .below.test,*.star.test,port.test:8443, 192.0.2.0/24,198.51.100.1,[2001:db8::1]:443,2001:db8::2,";
    let environment = Environment::new("proxy.test:3128", list);
    let is_direct = |host: &str, port| environment.choose(host, port).unwrap().is_none();
    let exempt = "localhost 127.0.0.2 [::1] example.com a.EXAMPLE.com a.below.test a.star.test 192.0.2.7 198.51.100.1 \
                  [2001:db8::1] [2001:db8::2] [::ffff:192.0.2.7]";
    for host in exempt.split(' ') {
        assert!(is_direct(host, 443), "{host}");
    }
    for host in ["anexample.com", "below.test", "star.test", "port.test", "198.51.100.2", "[2001:db8::3]"] {
        assert!(!is_direct(host, 443), "{host}");
    }
    assert!(is_direct("port.test", 8443) && !is_direct("[2001:db8::1]", 8443));
    assert!(Environment::new("proxy.test", "*").choose("a.test", 443).unwrap().is_none());
    assert!(Environment::new("", "").choose("a.test", 443).unwrap().is_none());
}

#[test]
fn a_proxy_that_is_not_understood_is_not_passed_by_and_not_quoted() {
    let error = Environment::new("ftp://me:secret@proxy.test", "").choose("a.test", 443).err().unwrap().to_string();
    assert!(error.starts_with("HTTPS_PROXY must be") && !error.contains("secret"), "{error}");
}

/// Answers a CONNECT with this status line, and returns what was asked.
async fn answer_connect(socket: &mut impl Duplex, status: &str) -> String {
    let (mut socket, mut head) = (BufReader::new(socket), String::new());
    while !head.ends_with("\r\n\r\n") {
        socket.read_line(&mut head).await.unwrap();
    }
    socket.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).await.unwrap();
    head
}

/// Agrees to each step of SOCKS 5 with a login, and returns what was asked.
async fn answer_socks(socket: &mut impl Duplex) -> String {
    let mut asked = Vec::new();
    for answer in [&[5, 2][..], &[1, 0], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
        asked.reserve(512);
        socket.read_buf(&mut asked).await.unwrap();
        socket.write_all(answer).await.unwrap();
    }
    String::from_utf8_lossy(&asked).into()
}

/// A client whose proxy takes one connection and joins it to `server`, whatever is asked for.
async fn through(scheme: &'static str, status: &'static str, server: SocketAddr) -> (Client, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("{scheme}://me:p%40ss@{}", listener.local_addr().unwrap());
    let asked = tokio::spawn(async move {
        let socket = listener.accept().await.unwrap().0;
        let mut socket: Box<dyn Duplex> = match scheme {
            "https" => Box::new(acceptor(&certify("127.0.0.1", None, |_| {}), &[]).accept(socket).await.unwrap()),
            _ => Box::new(socket),
        };
        let asked = match scheme {
            "socks5" => answer_socks(&mut socket).await,
            _ => answer_connect(&mut socket, status).await,
        };
        tokio::spawn(async move { copy_bidirectional(&mut socket, &mut TcpStream::connect(server).await?).await });
        asked
    });
    let options = Options { insecure: true, proxy: Proxy::Url(url.parse().unwrap()), ..Options::default() };
    (Client::new(&options).unwrap(), asked)
}

#[tokio::test]
async fn each_kind_of_proxy_is_given_the_login_and_the_name_of_the_server() {
    let server = Server::start(async |_| Reply::text("behind")).await;
    let connect = ["CONNECT member.invalid:443 HTTP/1.1", "Proxy-Authorization: Basic bWU6cEBzcw=="];
    for (scheme, parts) in [("http", connect), ("https", connect), ("socks5", ["member.invalid", "\x02me\x04p@ss"])] {
        let (client, asked) = through(scheme, "200 OK", server.address).await;
        assert_eq!(get(&client, "https://member.invalid/").await.unwrap(), "behind");
        let asked = asked.await.unwrap();
        assert!(parts.iter().all(|part| asked.contains(part)), "{asked:?}");
    }
}

#[tokio::test]
async fn the_refusal_of_a_proxy_is_no_reply_of_the_server() {
    let server = Server::start(async |_| Reply::text("behind")).await;
    let (client, _) = through("http", "404 Not Found", server.address).await;
    let error = get(&client, &server.url("/")).await.unwrap_err().to_string();
    assert!(error.starts_with("the proxy 127.0.0.1:") && error.ends_with("it answered 404 Not Found"), "{error}");
}
