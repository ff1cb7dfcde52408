//! Members that dial in.
//!
//! An agent opens a tunnel to the hub. The hub opens connections inside it and speaks plain HTTP on them, with no
//! credential. The agent passes each request on to its member, with its own. So to the rest of the crate, such a member
//! differs only in how its client connects.
//!
//! | Module | Holds |
//! |---|---|
//! | `token`, `credential` | What an agent shows, and how the hub checks and renews that |
//! | `signing_key` | The record that signs renewals, and keeps revocations and expiries final |
//! | `session` | An open tunnel, from the agent's call to its end |
//! | `dial` | How a replica gets a connection to an agent, whichever replica has the tunnel |
//! | `location` | The records that say which replica that is |

mod credential;
mod dial;
mod location;
mod session;
mod signing_key;
mod token;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use roadstead_model::Str;
use roadstead_store::{Revision, Scope, Store};

pub use self::credential::AuthenticatedAgent;
pub use self::dial::AgentRelay;
pub use self::session::AgentSession;
use self::session::TunnelSlot;
pub(crate) use self::signing_key::SigningKeys;
pub use self::token::AgentToken;

/// The path at which an agent asks for its tunnel.
pub const AGENT_TUNNEL_PATH: &str = "/agent/tunnel";

/// The path at which an agent asks for a new credential.
pub const AGENT_CREDENTIAL_PATH: &str = "/agent/credential";

/// The header in which an agent names its process, so that it can replace a tunnel that it knows to be dead.
pub const AGENT_PROCESS_HEADER: &str = "roadstead-agent-process";

/// The agents as this replica knows them.
#[derive(Default)]
pub(crate) struct Agents {
    /// By the uids of their Clusters. A slot lasts while a session or a member's client has it.
    slots: Mutex<HashMap<Str, Weak<TunnelSlot>>>,
    relay: OnceLock<Weak<dyn AgentRelay>>,
}

impl Agents {
    fn find(&self, cluster_uid: &str) -> Option<Arc<TunnelSlot>> {
        self.slots.lock().get(cluster_uid)?.upgrade()
    }

    fn slot(&self, cluster_uid: &str) -> Arc<TunnelSlot> {
        let mut slots = self.slots.lock();
        if let Some(slot) = slots.get(cluster_uid).and_then(Weak::upgrade) {
            return slot;
        }
        if slots.len() == slots.capacity() {
            slots.retain(|_, slot| slot.strong_count() > 0);
        }
        let slot = Arc::default();
        slots.insert(cluster_uid.into(), Arc::downgrade(&slot));
        slot
    }

    fn relay(&self) -> Option<Arc<dyn AgentRelay>> {
        self.relay.get()?.upgrade()
    }
}

/// Waits until the record of this name may have changed since a revision.
async fn changed(store: &Store, resource: &str, name: &str, since: Revision) {
    if let Ok(mut watch) = store.watch(Scope::resource(resource).named(name), since)
        && watch.next().await.is_ok()
    {
        return;
    }
    tokio::time::sleep(Duration::from_millis(100)).await;
}
