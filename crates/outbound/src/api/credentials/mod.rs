//! A context's credential, renewed before it expires and when it is refused.
//!
//! A plugin can take many seconds. So it runs in a task of its own, once for all who need it, and its result is kept
//! even if they have all given up. Calls go on with the old credential for as long as that is valid.

mod schedule;

use std::sync::{Arc, Weak};

use http::HeaderValue;
use parking_lot::Mutex;
use roadstead_model::time::{SignedDuration, Timestamp};
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use self::schedule::{Backoff, CredentialValidity};
use crate::{CallError, Client, Context, Identity, KubeconfigError, Options};

/// How long a token that was read from a file is used before the file is read again, as in client-go.
const TOKEN_FILE_AGE: SignedDuration = SignedDuration::from_secs(60);

/// How many plugins this process runs at once. A hub that starts would otherwise run one for each member.
static PLUGIN_TURNS: Semaphore = Semaphore::const_new(16);

/// What a request is sent with.
pub(super) struct Credential {
    /// The client that presents the client certificate, if there is one.
    pub client: Client,
    pub authorization: Option<HeaderValue>,
    identity: Option<Identity>,
    validity: CredentialValidity,
}

pub(super) struct Credentials {
    context: Context,
    /// How to reach the server. Each credential brings its own certificate.
    options: Options,
    state: Mutex<RenewalState>,
}

#[derive(Default)]
struct RenewalState {
    current: Option<Arc<Credential>>,
    /// Why the last renewal failed, if it did.
    failure: Option<String>,
    /// The last renewal. It is under way for as long as the channel is open.
    renewal: Option<watch::Receiver<()>>,
    backoff: Backoff,
}

impl Credentials {
    /// Runs no plugin yet.
    pub fn new(context: &Context) -> Result<Arc<Self>, KubeconfigError> {
        Self::reaching(context, context.options()?)
    }

    /// The credentials of a context's user, for a server other than its cluster.
    pub fn reaching(context: &Context, options: Options) -> Result<Arc<Self>, KubeconfigError> {
        let options = Options { identity: context.options()?.identity, ..options };
        let mut state = RenewalState::default();
        if context.plugin().is_none() {
            state.current = Some(Arc::new(Credential::obtain(context, options.clone(), None)?));
        }
        Ok(Arc::new(Self { context: context.clone(), options, state: Mutex::new(state) }))
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The credential that was obtained last, valid or not.
    pub fn latest(&self) -> Option<Arc<Credential>> {
        self.state.lock().current.clone()
    }

    /// Waits only if there is no valid credential.
    pub async fn current(self: &Arc<Self>) -> Result<Arc<Credential>, CallError> {
        let current = self.latest();
        if let Some(current) = current.as_ref().filter(|current| !current.validity.has_expired()) {
            if current.validity.is_due() {
                self.begin_renewal(Some(current));
            }
            return Ok(current.clone());
        }
        self.renew(current.as_ref()).await
    }

    /// Another credential in place of one that the server has refused, if there is another to be had.
    pub async fn replace(self: &Arc<Self>, refused: &Arc<Credential>) -> Result<Option<Arc<Credential>>, CallError> {
        if self.context.plugin().is_none() && !self.context.has_token_file() {
            return Ok(None);
        }
        let renewed = self.renew(Some(refused)).await?;
        let differs = renewed.authorization != refused.authorization || renewed.identity != refused.identity;
        Ok(differs.then_some(renewed))
    }

    /// The outcome of a renewal, or that of the last one if it is too early for another. A credential that has expired
    /// by our clock is returned all the same, since the server's clock decides.
    async fn renew(self: &Arc<Self>, old: Option<&Arc<Credential>>) -> Result<Arc<Credential>, CallError> {
        if let Some(mut renewal) = self.begin_renewal(old) {
            renewal.changed().await.ok();
        }
        let state = self.state.lock();
        match (&state.failure, &state.current) {
            (None, Some(current)) => Ok(current.clone()),
            (Some(failure), _) => Err(CallError::NoCredential(failure.clone())),
            (None, None) => Err(CallError::NoCredential("the credential plugin was interrupted".into())),
        }
    }

    /// Returns the renewal to wait for, unless `old` has been replaced already or it is too early.
    fn begin_renewal(self: &Arc<Self>, old: Option<&Arc<Credential>>) -> Option<watch::Receiver<()>> {
        let mut state = self.state.lock();
        if state.current.as_ref().map(Arc::as_ptr) != old.map(Arc::as_ptr) {
            return None;
        }
        if let Some(renewal) = state.renewal.as_ref().filter(|renewal| renewal.has_changed().is_ok()) {
            return Some(renewal.clone());
        }
        if !state.backoff.allows_run() {
            return None;
        }
        let (under_way, renewal) = watch::channel(());
        let credentials = Arc::downgrade(self);
        tokio::spawn(async move {
            run_renewal(credentials).await;
            drop(under_way);
        });
        Some(state.renewal.insert(renewal).clone())
    }
}

async fn run_renewal(credentials: Weak<Credentials>) {
    let _turn = PLUGIN_TURNS.acquire().await;
    let Some(credentials) = credentials.upgrade() else { return };
    let context = credentials.context.clone();
    let options = credentials.options.clone();
    let old = credentials.latest();
    let is_routine = old.as_ref().is_some_and(|old| old.validity.is_due());
    let outcome = match tokio::task::spawn_blocking(move || Credential::obtain(&context, options, old.as_deref())).await
    {
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(error) => Err(error.to_string()),
    };

    let mut state = credentials.state.lock();
    state.backoff.note_run(is_routine && outcome.as_ref().is_ok_and(|new| !new.validity.has_expired()));
    state.failure = outcome.as_ref().err().cloned();
    if let Ok(credential) = outcome {
        state.current = Some(Arc::new(credential));
    }
}

impl Credential {
    /// Blocks while a plugin runs. The connections of `old` are kept unless the certificate has changed.
    fn obtain(context: &Context, mut options: Options, old: Option<&Self>) -> Result<Self, KubeconfigError> {
        let began = Instant::now();
        let mut authorization = context.authorization()?;
        let mut expiry = context.has_token_file().then(|| Timestamp::now() + TOKEN_FILE_AGE);
        if let Some(plugin) = context.plugin().filter(|_| authorization.is_none() && options.identity.is_none()) {
            let issued = plugin.run()?;
            authorization = issued.token.map(|token| format!("Bearer {token}"));
            options.identity = issued.identity;
            expiry = issued.expiry;
        }

        let lifetime = expiry.map(|expiry| expiry.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        let validity = match lifetime {
            None => CredentialValidity::Unlimited,
            // A prompt must not appear in the middle of other output, or outlive the command.
            Some(lifetime) if context.may_prompt() => CredentialValidity::to_the_end(lifetime),
            Some(lifetime) => CredentialValidity::with_margin(lifetime, began.elapsed()),
        };
        let client = match old {
            Some(old) if old.identity == options.identity => old.client.clone(),
            _ => Client::new(&options)?,
        };
        Ok(Self { client, authorization: authorization.map(header).transpose()?, identity: options.identity, validity })
    }
}

fn header(authorization: String) -> Result<HeaderValue, KubeconfigError> {
    let unfit = |_| KubeconfigError::Invalid("the token has characters that a header cannot hold".into());
    let mut value = HeaderValue::try_from(authorization).map_err(unfit)?;
    value.set_sensitive(true);
    Ok(value)
}
