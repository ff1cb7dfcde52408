//! An API server at the other end of a tunnel, and asking one for a tunnel.

use http::Request;

use super::credentials::Credentials;
use super::retry::Deadline;
use super::{ApiClient, Result, authorize};
use crate::{Context, Dialer, KubeconfigError, Options, TunnelSocket};

impl ApiClient {
    /// A client that speaks plain HTTP/1.1 on the connections of a dialer, and shows no credential.
    pub fn through(dialer: Dialer) -> Result<Self, KubeconfigError> {
        let context = Context::without_user("http://tunnel");
        let options = Options { dialer: Some(dialer), http1_only: true, ..Options::default() };
        Ok(Self { credentials: Credentials::reaching(&context, options)?, ..Self::new(&context)? })
    }

    /// Asks for a tunnel at the request's path. It is tried once.
    pub async fn dial_tunnel(&self, mut request: Request<()>) -> Result<TunnelSocket> {
        self.aim(&mut request)?;
        let deadline = Deadline::after(self.limits.timeout);
        let credential = deadline.bound(self.credentials.current()).await?;
        authorize(&mut request, &credential);
        deadline.bound(async { Ok(credential.client.dial_tunnel(request).await) }).await?
    }
}
