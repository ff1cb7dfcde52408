//! Asks a proxy for a connection to a server.

use std::error::Error;
use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::Request;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http_body_util::Empty;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::rt::TokioIo;
use tower_service::Service;

use super::{Login, Protocol, ProxyUrl};
use crate::connect::{Connector, Duplex};
use crate::error::describe;

type TunnelResult = Result<Box<dyn Duplex>, Box<dyn Error + Send + Sync>>;

impl ProxyUrl {
    pub(crate) async fn tunnel(&self, connector: &Connector, host: &str, port: u16) -> io::Result<Box<dyn Duplex>> {
        let target = format!("{host}:{port}");
        let outcome = match self.protocol {
            Protocol::Http | Protocol::Https => self.by_connect(connector, &target).await,
            Protocol::Socks5 => self.by_socks(connector, &target).await,
        };
        outcome.map_err(|error| {
            let address = self.address.authority().expect("a proxy's address has a host");
            io::Error::other(format!("the proxy {address}: {}", describe(&*error)))
        })
    }

    async fn by_connect(&self, connector: &Connector, target: &str) -> TunnelResult {
        let mut request = Request::connect(target).header(HOST, target);
        if let Some(Login { user, password }) = &self.login {
            let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
            request = request.header(PROXY_AUTHORIZATION, format!("Basic {encoded}"));
        }
        let socket = match self.protocol {
            Protocol::Https => connector.dial_secure(&self.address).await?,
            _ => connector.dial(&self.address).await?,
        };
        // Some proxies compare the names of headers with regard to case.
        let mut http = hyper::client::conn::http1::Builder::new();
        let (mut sender, driver) = http.title_case_headers(true).handshake(TokioIo::new(socket)).await?;
        tokio::spawn(driver.with_upgrades());

        let reply = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
        if !reply.status().is_success() {
            return Err(format!("it answered {}", reply.status()).into());
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(reply).await?)))
    }

    async fn by_socks(&self, connector: &Connector, target: &str) -> TunnelResult {
        let mut socks = SocksV5::new(self.address.clone(), connector.tcp());
        if let Some(Login { user, password }) = &self.login {
            socks = socks.with_auth(user.clone(), password.clone());
        }
        let socket = socks.call(format!("https://{target}").parse()?).await?;
        Ok(Box::new(socket.into_inner()))
    }
}
