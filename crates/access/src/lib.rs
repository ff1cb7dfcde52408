//! Who is calling, what they may do, and the record of what they did.
//!
//! This crate reads the store's snapshots, and never writes. It knows nothing of the verbs.
//!
//! | Question | Ask | Is like Kubernetes' |
//! |---|---|---|
//! | Who is calling? | [`authn::Authenticator`] | Client certificates, token files, service account tokens, OIDC, front proxies |
//! | May they do this? | [`authz::Authorizer`] | RBAC, the Node authorizer, webhooks, impersonation |
//! | What happened? | [`audit::AuditLog`] | `audit.k8s.io/v1` policies and events |
//!
//! Start at `authn/mod.rs` or `authz/mod.rs`. Besides the three modules above, `identities` has the users as which the
//! server and its controllers write, and `spool` is the queue through which a thread of its own writes a log.
//!
//! ```
//! use roadstead_access::authz::{Attributes, Authorizer, Chain};
//! use roadstead_model::{Clock, Features, User};
//! use roadstead_store::{Options, Store};
//!
//! let store = Store::in_memory(Options::default());
//! let authorizer = Authorizer::new(Chain::default(), Vec::new(), store, Features::default(), Clock::default());
//! let asked = Attributes { verb: "list", resource: "secrets", namespace: "shop", ..Attributes::default() };
//!
//! assert!(authorizer.authorize(&User::new("root", &[User::MASTERS]), &asked).is_ok());
//! assert_eq!(authorizer.authorize(&User::new("alice", &[]), &asked).unwrap_err().code, 403);
//! ```

pub mod audit;
pub mod authn;
pub mod authz;
mod cache;
mod config_file;
mod expression;
pub mod identities;
pub mod spool;

type Result<T, E = roadstead_model::Status> = std::result::Result<T, E>;
