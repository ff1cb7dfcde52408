//! Records on a token Secret the day of its last use. kube-controller-manager retires those that go unused for a year.

use roadstead_model::time::Timestamp;
use roadstead_model::value;
use roadstead_store::Key;
use tokio::sync::{Mutex, mpsc};

use crate::bootstrap::Seed;
use crate::in_process::Verb;
use crate::{Api, Call, Patch, Target};

/// How many uses may wait to be recorded. Each token has one a day.
const MAX_WAITING: usize = 4096;

/// The Secrets whose use is yet to be recorded. No request waits for that.
pub(crate) struct Usage {
    sender: mpsc::Sender<Key>,
    receiver: Mutex<mpsc::Receiver<Key>>,
}

impl Default for Usage {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(MAX_WAITING);
        Self { sender, receiver: receiver.into() }
    }
}

impl Usage {
    /// Whether there was room.
    pub(super) fn note(&self, secret: &Key) -> bool {
        self.sender.try_send(secret.clone()).is_ok()
    }

    /// Says since when uses are recorded.
    pub fn seed() -> Seed {
        let metadata =
            value!({"namespace": "kube-system", "name": "kube-apiserver-legacy-service-account-token-tracking"});
        Seed { resource: "configmaps", object: value!({"metadata": metadata, "data": {"since": today()}}), kept: false }
    }

    pub async fn record(api: Api) {
        let mut secrets = api.authenticator().usage.receiver.lock().await;
        while let Some(secret) = secrets.recv().await {
            let target = Target::new(api.builtin("secrets"), &secret.namespace, &secret.name);
            let patch = value!({"metadata": {"labels": {"kubernetes.io/legacy-token-last-used": today()}}});
            if let Err(error) = api.submit(Call::by_server(), &target, Verb::Patch(Patch::Merge, patch)).await {
                tracing::warn!(secret = ?secret.to_string(), error = ?error.message, "a token's use is not recorded");
            }
        }
    }
}

fn today() -> String {
    Timestamp::now().strftime("%Y-%m-%d").to_string()
}
