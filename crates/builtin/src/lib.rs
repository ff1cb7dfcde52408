//! What kube-apiserver does besides storing objects.
//!
//! | Module | Does |
//! |---|---|
//! | `bootstrap` | Stores the objects that every cluster has: namespaces, roles, priority classes |
//! | `services` | Gives Services their cluster IPs and node ports, and keeps the `kubernetes` Service |
//! | `pods` | `pods/binding` and `pods/eviction` |
//! | `tokens` | `serviceaccounts/token`, and the day on which a token Secret was last used |
//! | `reviews` | TokenReviews and the access reviews |
//! | `event_expiry` | Removes Events after `--event-ttl` |
//! | `implied` | What the hooks above would have stored for the objects of an import |
//! | [`aggregation`] | APIServices, and the aggregated API servers behind them |
//!
//! Each plugs into the core through [`Builder`], so they are also the shortest examples of an action (`reviews`) and of a
//! write hook (`event_expiry`).
//!
//! ```
//! use roadstead_api::Builder;
//! use roadstead_store::{Options, Store};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut builder = Builder::new(Store::in_memory(Options::default()), Default::default());
//! roadstead_builtin::install(&mut builder, Default::default(), Default::default());
//! let api = builder.build()?;
//! api.start().await?;
//!
//! assert!(api.snapshot().find("services", "default", "kubernetes").is_some());
//! # Ok(())
//! # }
//! ```

pub mod aggregation;
mod bootstrap;
mod event_expiry;
mod implied;
mod pods;
mod reviews;
mod services;
mod settings;
#[cfg(test)]
mod tests;
mod tokens;

use roadstead_api::Builder;

pub use self::implied::implied_records;
pub use self::services::{PortRange, ServiceRanges, withdraw};
pub use self::settings::{HostServer, Settings};

/// Adds all of it to an API. Its start stores the standard roles, so install it before any feature whose tasks write.
pub fn install(builder: &mut Builder, settings: Settings, host: HostServer) {
    builder.provide(settings);
    builder.provide(host);
    builder.on_start(bootstrap::start);

    services::install(builder);
    pods::install(builder);
    tokens::install(builder);
    reviews::install(builder);
    event_expiry::install(builder);
    aggregation::install(builder);
}
