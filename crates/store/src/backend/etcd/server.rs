//! The address of one member of etcd, in any form that etcd's own client takes.

use std::path::PathBuf;
use std::str::FromStr;
use std::{fmt, io};

use http::Uri;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio_util::either::Either;

/// The client URL of a member: `https://10.0.0.1:2379`, `10.0.0.1:2379` or `unix:///run/etcd.sock`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EtcdServer {
    address: EtcdAddress,
    /// `None` where the URL does not say.
    pub(super) tls: Option<bool>,
}

/// Where a member listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EtcdAddress {
    /// A port.
    Tcp {
        /// The name or address, without the brackets of IPv6.
        host: String,
        /// Its number.
        port: u16,
    },
    /// A Unix domain socket.
    Unix(PathBuf),
}

impl EtcdServer {
    /// Where it listens.
    pub fn address(&self) -> &EtcdAddress {
        &self.address
    }

    /// Whether its scheme is `https` or `unixs`.
    pub fn asks_for_tls(&self) -> bool {
        self.tls == Some(true)
    }

    /// Opens a connection, without TLS.
    pub async fn connect(&self) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
        match &self.address {
            EtcdAddress::Tcp { host, port } => {
                let socket = TcpStream::connect((host.as_str(), *port)).await?;
                socket.set_nodelay(true)?;
                Ok(Either::Left(socket))
            }
            EtcdAddress::Unix(path) => UnixStream::connect(path).await.map(Either::Right),
        }
    }

    /// The name that its certificate must have. For a socket that is the file's name, up to a colon.
    pub(super) fn name(&self) -> &str {
        match &self.address {
            EtcdAddress::Tcp { host, .. } => host,
            EtcdAddress::Unix(path) => {
                let file = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
                file.split_once(':').map_or(file, |(name, _)| name)
            }
        }
    }

    /// How the URLs of requests to it begin.
    pub(super) fn origin(&self, is_secure: bool) -> String {
        let scheme = if is_secure { "https" } else { "http" };
        match &self.address {
            EtcdAddress::Tcp { .. } => format!("{scheme}://{}", self.address),
            EtcdAddress::Unix(_) => format!("{scheme}://localhost"),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        for (scheme, tls) in [("unix:", None), ("unixs:", Some(true))] {
            if let Some(rest) = text.strip_prefix(scheme) {
                let path = rest.strip_prefix("//").unwrap_or(rest);
                return (!path.is_empty()).then(|| Self { address: EtcdAddress::Unix(path.into()), tls });
            }
        }
        let url: Uri = text.parse().ok()?;
        let tls = match url.scheme_str() {
            None => None,
            Some("http") => Some(false),
            Some("https") => Some(true),
            Some(_) => return None,
        };
        // A password in the URL would be left unused, and written to the log.
        let authority = url.authority().filter(|authority| !authority.as_str().contains('@'))?;
        let host = match authority.host().trim_matches(['[', ']']) {
            "" => "localhost",
            host => host,
        };
        Some(Self { address: EtcdAddress::Tcp { host: host.into(), port: authority.port_u16()? }, tls })
    }
}

impl FromStr for EtcdServer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or("give a host and a port, such as https://10.0.0.1:2379, or unix:// and a path")
    }
}

impl fmt::Display for EtcdServer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = match (&self.address, self.tls) {
            (EtcdAddress::Tcp { .. }, None) => "",
            (EtcdAddress::Tcp { .. }, Some(false)) => "http://",
            (EtcdAddress::Tcp { .. }, Some(true)) => "https://",
            (EtcdAddress::Unix(_), Some(true)) => "unixs://",
            (EtcdAddress::Unix(_), _) => "unix://",
        };
        write!(out, "{scheme}{}", self.address)
    }
}

impl fmt::Display for EtcdAddress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => write!(out, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(out, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(out),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_etcds_own_client_is_read() {
        for (text, shown, name) in [
            ("http://127.0.0.1:2379", "http://127.0.0.1:2379", "127.0.0.1"),
            ("https://etcd.example:2379/v3", "https://etcd.example:2379", "etcd.example"),
            ("https://[::1]:2379", "https://[::1]:2379", "::1"),
            ("etcd:2379", "etcd:2379", "etcd"),
            ("http://:2379", "http://localhost:2379", "localhost"),
            ("unix:///run/etcd.sock", "unix:///run/etcd.sock", "etcd.sock"),
            ("unix:kine.sock", "unix://kine.sock", "kine.sock"),
            ("unixs://localhost:2379", "unixs://localhost:2379", "localhost"),
        ] {
            let server: EtcdServer = text.parse().unwrap();
            assert_eq!((server.to_string().as_str(), server.name()), (shown, name));
        }
        for text in ["", "etcd", "http://etcd", "ftp://etcd:1", "http://a:b@etcd:1", "unix://", "etcd:70000"] {
            assert!(text.parse::<EtcdServer>().is_err(), "{text}");
        }
    }
}
