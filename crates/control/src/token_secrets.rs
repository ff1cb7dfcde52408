//! Fills a Secret of the type `kubernetes.io/service-account-token`, and deletes it with its account.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use roadstead_api::DeleteOptions;
use roadstead_store::{Key, Record, stored};
use tokio::sync::watch;

use crate::runtime::{IndexKey, Indexer};
use crate::{Controller, Plan, Trigger, World, Write};

const SECRETS: &str = "secrets";
const ACCOUNTS: &str = "serviceaccounts";
const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";
const ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

pub(crate) struct TokenSecrets {
    /// The certificates by which pods recognize the server, in PEM.
    pub root_ca: watch::Sender<String>,
}

fn token_key(secret: &Record) -> Option<Key> {
    (secret.field("type") == Some("kubernetes.io/service-account-token")).then(|| secret.key().clone())
}

/// Token Secrets by the account that they name.
static BY_ACCOUNT: Indexer = Indexer::new("account", |secret, terms| {
    if let Some(key) = token_key(secret) {
        let secret = stored::decode_lean(secret).unwrap_or_default();
        terms.extend(secret.annotation(ACCOUNT_NAME).map(|account| IndexKey::of((key.namespace.as_str(), account))));
    }
});

/// Accounts by the Secrets that they list.
static BY_SECRET: Indexer = Indexer::new("secret", |record, terms| {
    let (namespace, account) = (record.key().namespace.as_str(), stored::decode_lean(record).unwrap_or_default());
    terms.extend(account["secrets"].items().iter().map(|secret| IndexKey::of((namespace, secret["name"].str()))));
});

fn term_of(key: &Key) -> IndexKey {
    IndexKey::of((key.namespace.as_str(), key.name.as_str()))
}

impl Controller for TokenSecrets {
    fn triggers(&self) -> Vec<Trigger> {
        let secrets = Trigger::mapped(SECRETS, |_, event, keys| keys.extend(token_key(event.record())));
        let accounts = Trigger::mapped(ACCOUNTS, |world, event, keys| {
            if event.current.is_none() {
                let tokens = world.index(SECRETS, &BY_ACCOUNT).group(term_of(event.key()));
                keys.extend(tokens.iter().map(|secret| secret.key().clone()));
            }
        });
        vec![secrets, accounts]
    }

    fn all_keys(&self, world: &World) -> Vec<Key> {
        world.all(SECRETS).filter_map(|secret| token_key(&secret)).collect()
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let Some(record) = world.snapshot.get(key) else { return unlist(world, key) };
        if token_key(&record).is_none() || record.is_deleting() {
            return Plan::default();
        }
        let old = world.read(&record);
        let wanted_uid = old.annotation(ACCOUNT_UID).unwrap_or_default();
        let account = world.find(ACCOUNTS, &key.namespace, old.annotation(ACCOUNT_NAME).unwrap_or_default());
        let Some(account) = account.filter(|account| ["", account.uid()].contains(&wanted_uid)) else {
            let options = DeleteOptions { resource_version: Some(old.resource_version().into()), ..Default::default() };
            return Plan::from_iter([Write::delete(&record, options)]);
        };

        let (mut plan, mut secret) = (Plan::default(), old.clone());
        secret.set_annotation(ACCOUNT_UID, account.uid());
        let mut put = |name, text: &str| secret.entry("data").make_object().insert(name, STANDARD.encode(text));
        put("ca.crt", &self.root_ca.borrow());
        if old.at("data.namespace").is_zero() {
            put("namespace", &key.namespace);
        }
        if old.at("data.token").is_zero() {
            match world.secret_token(&account, &key.name) {
                Ok(token) => put("token", &token),
                Err(error) => plan.warn(&old, "TokenNotIssued", error.message.to_string()),
            }
        }
        if secret != old {
            plan.add(Write::update(SECRETS, secret));
        }
        plan
    }
}

/// Takes a token Secret that has gone out of the accounts that list it.
fn unlist(world: &World, secret: &Key) -> Plan {
    let listing = world.index(ACCOUNTS, &BY_SECRET).group(term_of(secret));
    listing
        .iter()
        .map(|record| {
            let mut account = world.read(record);
            account.entry("secrets").make_array().retain(|listed| listed["name"] != *secret.name);
            Write::update(ACCOUNTS, account)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;
    use crate::runtime::bench::Bench;

    #[tokio::test]
    async fn a_token_secret_is_filled_once_and_does_not_pass_to_a_namesake() {
        let (bench, tokens) = (Bench::new().await, TokenSecrets { root_ca: watch::Sender::new("PEM".into()) });
        let robot = value!({"metadata": {"name": "robot"}});
        let account = bench.given(ACCOUNTS, robot.clone()).await;
        let mut secret = value!({"metadata": {"name": "key"}, "type": "kubernetes.io/service-account-token"});
        secret.set_annotation(ACCOUNT_NAME, "robot");
        let secret = bench.given(SECRETS, secret).await;
        bench.settle(&tokens).await;
        assert_eq!(Vec::from_iter(bench.get(&secret)["data"].entries().keys()), ["ca.crt", "namespace", "token"]);

        bench.delete(&account, DeleteOptions::default()).await;
        bench.given(ACCOUNTS, robot).await;
        bench.settle(&tokens).await;
        assert!(bench.get(&secret).is_null());
    }
}
