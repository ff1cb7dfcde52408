//! An agent's credential as text: `roadstead-agent~NAME~SECRET`, and once it is renewed, `~ISSUED~SIGNATURE` behind that.
//!
//! It takes two things to make one, and no store has both. The secret is drawn by `roadstead join`, and the hub keeps
//! only its hash. The signature, which moves the time of issue on, is the hub's.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use roadstead_kinds::roadstead::cluster::NAME;

const PREFIX: &str = "roadstead-agent~";
/// The length of a secret and of a signature: 32 bytes in base64.
const PART_LENGTH: usize = 43;

/// The bearer token of an agent. No other part of the hub takes it for a user's.
#[derive(Clone, PartialEq)]
pub struct AgentToken {
    cluster: String,
    secret: String,
    pub(super) renewal: Option<Renewal>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Renewal {
    /// In Unix time.
    pub issued: i64,
    pub signature: String,
}

impl AgentToken {
    /// A new credential for the agent of the Cluster of this name. It is worth nothing until that has its hash.
    pub fn generate(cluster: &str) -> Self {
        Self { cluster: cluster.into(), secret: random_secret(), renewal: None }
    }

    /// `None` for any other text.
    pub fn parse(text: &str) -> Option<Self> {
        let is_part = |part: &str| part.len() == PART_LENGTH && BASE64_URL_SAFE_NO_PAD.decode(part).is_ok();
        let parts: Vec<_> = text.strip_prefix(PREFIX)?.splitn(5, '~').collect();
        let (cluster, secret, renewal) = match parts[..] {
            [cluster, secret] => (cluster, secret, None),
            [cluster, secret, issued, signature] if is_part(signature) => {
                (cluster, secret, Some(Renewal { issued: issued.parse().ok()?, signature: signature.into() }))
            }
            _ => return None,
        };
        (NAME.accepts(cluster) && is_part(secret)).then(|| Self {
            cluster: cluster.into(),
            secret: secret.into(),
            renewal,
        })
    }

    /// The name of its Cluster.
    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    /// The `spec.agent.credentialHash` by which the Cluster with this uid accepts it. A Cluster that is made again from
    /// the same manifest has another uid, and so brings no revoked credential back.
    pub fn hash(&self, cluster_uid: &str) -> String {
        let hash = digest(&SHA256, format!("{cluster_uid}~{}", self.secret).as_bytes());
        hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Whether both go back to the same `roadstead join`.
    pub fn is_of_same_join(&self, other: &Self) -> bool {
        (&self.cluster, &self.secret) == (&other.cluster, &other.secret)
    }

    /// The token, for a header or a kubeconfig.
    pub fn to_text(&self) -> String {
        let Self { cluster, secret, renewal } = self;
        match renewal {
            None => format!("{PREFIX}{cluster}~{secret}"),
            Some(Renewal { issued, signature }) => format!("{PREFIX}{cluster}~{secret}~{issued}~{signature}"),
        }
    }
}

pub(super) fn random_secret() -> String {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has random numbers");
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}
