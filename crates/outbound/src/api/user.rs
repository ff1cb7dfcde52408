//! Calls to a server that is not Kubernetes, with the credentials of a kubeconfig's user.

use std::sync::Arc;

use http::HeaderValue;

use super::credentials::Credentials;
use crate::{CallError, Client, Context, KubeconfigError, Options};

/// A user's credentials for one server, renewed as those of an [`ApiClient`](super::ApiClient) are before they expire.
pub struct UserClient {
    credentials: Arc<Credentials>,
}

impl UserClient {
    /// Of the context only the user counts. `options` say how to reach the server.
    pub fn new(context: &Context, options: Options) -> Result<Self, KubeconfigError> {
        Ok(Self { credentials: Credentials::reaching(context, options)? })
    }

    /// The client that presents the user's certificate, and the `Authorization` header to send.
    pub async fn current(&self) -> Result<(Client, Option<HeaderValue>), CallError> {
        let credential = self.credentials.current().await?;
        Ok((credential.client.clone(), credential.authorization.clone()))
    }
}
