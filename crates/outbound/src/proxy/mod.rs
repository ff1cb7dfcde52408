//! Proxies on the way to a server: a kubeconfig's `proxy-url`, or `HTTPS_PROXY` and `NO_PROXY`.

mod environment;
#[cfg(test)]
mod tests;
mod tunnel;

use std::io;

use http::Uri;
use percent_encoding::percent_decode_str;
use url::Url;

use self::environment::ENVIRONMENT;

/// Which proxy a client goes through. TLS runs from end to end, so a proxy learns only the server's name and port.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub enum Proxy {
    /// That of `HTTPS_PROXY`, unless the host is loopback or in `NO_PROXY`.
    #[default]
    Environment,
    /// None.
    Direct,
    /// This one, for every host.
    Url(ProxyUrl),
}

impl Proxy {
    /// The proxy for a Service. It is chosen by name, since `NO_PROXY` may list `.svc` although an endpoint's address
    /// is dialed.
    pub fn for_service(host_name: &str, port: u16) -> Self {
        if ENVIRONMENT.exempts(host_name, port) { Self::Direct } else { Self::Environment }
    }

    pub(crate) fn choose(&self, host: &str, port: u16) -> io::Result<Option<&ProxyUrl>> {
        match self {
            Self::Environment => ENVIRONMENT.choose(host, port),
            Self::Direct => Ok(None),
            Self::Url(url) => Ok(Some(url)),
        }
    }
}

/// Where a proxy is, and how to sign in to it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ProxyUrl {
    protocol: Protocol,
    /// With a port, and without the login, so that it can be shown.
    address: Uri,
    login: Option<Login>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Protocol {
    Http,
    Https,
    Socks5,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Login {
    user: String,
    password: String,
}

impl std::str::FromStr for ProxyUrl {
    /// The error does not quote the text, which may hold a password.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "must be a URL that starts with http://, https:// or socks5://";

        let url = Url::parse(text).map_err(|_| EXPECTED)?;
        let (protocol, usual_port) = match url.scheme() {
            "http" => (Protocol::Http, 80),
            "https" => (Protocol::Https, 443),
            // As in Go, both leave it to the proxy to look up names.
            "socks5" | "socks5h" => (Protocol::Socks5, 1080),
            _ => return Err(EXPECTED),
        };
        let address =
            format!("{}://{}:{}", url.scheme(), url.host_str().ok_or(EXPECTED)?, url.port().unwrap_or(usual_port));

        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let login = Login { user: decode(url.username()), password: decode(url.password().unwrap_or_default()) };
        let has_login = !login.user.is_empty() || !login.password.is_empty();
        Ok(Self { protocol, address: address.parse().map_err(|_| EXPECTED)?, login: has_login.then_some(login) })
    }
}
