//! Connections and credentials, renewed when those expire or are refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::{HeaderValue, Response, StatusCode};
use roadstead_model::time::{SignedDuration, Timestamp};
use tokio::sync::Mutex;

use crate::{Client, Context, KubeconfigError};

type Result<T> = std::result::Result<T, KubeconfigError>;

/// How long a token file is believed, as in client-go.
const TOKEN_FILE_AGE: SignedDuration = SignedDuration::from_secs(60);
/// A credential is renewed this long before its end, for the time on the way and for clocks that differ.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

pub(super) struct Session {
    pub client: Client,
    pub authorization: Option<HeaderValue>,
    expiry: Option<Timestamp>,
    is_refused: AtomicBool,
}

impl Session {
    /// Blocks while a plugin runs.
    fn open(context: &Context) -> Result<Self> {
        let (mut options, mut authorization) = (context.options()?, context.authorization()?);
        let mut expiry = context.has_token_file().then(|| Timestamp::now() + TOKEN_FILE_AGE);
        if let Some(plugin) = context.plugin().filter(|_| authorization.is_none() && options.identity.is_none()) {
            let issued = plugin.run()?;
            (options.identity, expiry) = (issued.identity, issued.expiry);
            authorization = issued.token.map(|token| format!("Bearer {token}"));
        }
        let unfit = |_| KubeconfigError::Invalid("the token has characters that a header cannot hold".into());
        let mut authorization = authorization.map(HeaderValue::try_from).transpose().map_err(unfit)?;
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));
        Ok(Self { client: Client::new(&options)?, authorization, expiry, is_refused: false.into() })
    }

    fn is_good(&self) -> bool {
        !self.is_refused.load(Ordering::Relaxed) && self.expiry.is_none_or(|expiry| Timestamp::now() + MARGIN < expiry)
    }

    /// Passes a reply on, and ends the session if it says that the credential is no good.
    pub fn noting<B>(&self, reply: Response<B>) -> Response<B> {
        self.is_refused.fetch_or(reply.status() == StatusCode::UNAUTHORIZED, Ordering::Relaxed);
        reply
    }
}

pub(super) struct Sessions {
    context: Context,
    current: Arc<Mutex<Option<Arc<Session>>>>,
}

impl Sessions {
    pub fn new(context: &Context) -> Result<Self> {
        let first = context.plugin().is_none().then(|| Session::open(context).map(Arc::new)).transpose()?;
        Ok(Self { context: context.clone(), current: Arc::new(Mutex::new(first)) })
    }

    pub fn server(&self) -> &str {
        self.context.server()
    }

    pub async fn current(&self) -> Result<Arc<Session>> {
        let mut current = self.current.clone().lock_owned().await;
        if let Some(session) = current.as_ref().filter(|session| session.is_good()) {
            return Ok(session.clone());
        }
        // The task keeps the lock, so a caller that gives up neither wastes the plugin's run nor starts a second one.
        let context = self.context.clone();
        let renewal = tokio::task::spawn_blocking(move || Ok(current.insert(Session::open(&context)?.into()).clone()));
        renewal.await.map_err(|error| KubeconfigError::Invalid(error.to_string()))?
    }
}
