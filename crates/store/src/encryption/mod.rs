//! Encryption at rest: which key seals which resource. Records in memory are never sealed.

mod seal;
#[cfg(test)]
pub(crate) mod tests;

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::seal::Sealed;
pub use self::seal::SealingKey;
use crate::guest::resource_within;
use crate::{Key, Payload, RecordError};

/// How records are protected outside the process. The default seals nothing, and has no key.
#[derive(Clone, Debug, Default)]
pub struct Encryption {
    rules: Arc<[EncryptionRule]>,
    /// The bookkeeping records that were read, and would now be stored otherwise. `None` once they have been taken.
    outdated: Arc<Mutex<Option<Vec<Key>>>>,
}

/// How some resources are stored.
#[derive(Clone, Debug)]
pub struct EncryptionRule {
    /// Names such as `secrets` and `deployments.apps`. `*.apps` is a whole group, `*.` the core group, and `*.*` all groups.
    pub resources: Vec<String>,
    /// The first one writes, and all of them read.
    pub providers: Vec<Provider>,
}

/// One way to store a record.
#[derive(Clone, Debug)]
pub enum Provider {
    /// As it is.
    Identity,
    /// Sealed with a key.
    AesGcm(SealingKey),
}

impl Provider {
    fn key(&self) -> Option<&SealingKey> {
        match self {
            Self::Identity => None,
            Self::AesGcm(key) => Some(key),
        }
    }
}

impl EncryptionRule {
    /// Whether the rule applies to a resource. Wildcards leave out bookkeeping records, since no client could rewrite
    /// those in order to retire a key.
    pub fn covers(&self, resource: &str) -> bool {
        let group = resource.split_once('.').map_or("", |(_, group)| group);
        self.resources.iter().any(|name| match name.strip_prefix("*.") {
            Some(groups) => (groups == "*" || groups == group) && !resource.contains(':'),
            None => name == resource,
        })
    }

    /// The key that seals what is written, unless that stays as it is.
    pub fn sealing_key(&self) -> Option<&SealingKey> {
        self.providers.first()?.key()
    }
}

impl Encryption {
    /// The first rule that covers a resource decides how it is stored.
    pub fn new(rules: Vec<EncryptionRule>) -> Self {
        Self { rules: rules.into(), outdated: Arc::new(Mutex::new(Some(Vec::new()))) }
    }

    /// Whether there is no rule at all.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The key that seals what is written of a resource.
    pub fn sealing_key(&self, resource: &str) -> Option<&SealingKey> {
        self.rule(resource)?.sealing_key()
    }

    /// A number that changes whenever a resource gets another sealing key.
    pub(crate) fn digest(&self) -> u64 {
        let mut hasher = crc32fast::Hasher::new();
        for rule in self.rules.iter() {
            let key_name = rule.sealing_key().map_or("", SealingKey::name);
            for word in rule.resources.iter().map(String::as_str).chain([key_name]) {
                hasher.update(word.as_bytes());
                hasher.update(b"\n");
            }
        }
        hasher.finalize().into()
    }

    fn rule(&self, resource: &str) -> Option<&EncryptionRule> {
        self.rules.iter().find(|rule| rule.covers(resource))
    }

    /// The stored form of a record, which is the same in every back end and in a backup.
    pub(crate) fn seal<'a>(&self, key: &Key, payload: &'a Payload) -> Cow<'a, [u8]> {
        let plain = payload.as_bytes();
        self.sealing_key(&resource_within(key)).map_or(plain.into(), |sealing| sealing.seal(key, plain).into())
    }

    /// The length of what [`seal`](Self::seal) returns.
    pub(crate) fn sealed_len(&self, key: &Key, payload: &Payload) -> usize {
        payload.as_bytes().len() + self.sealing_key(&resource_within(key)).map_or(0, SealingKey::overhead)
    }

    /// Reads a stored form. As in Kubernetes, a rule without `identity` insists that its records are sealed.
    pub(crate) fn open(&self, key: &Key, stored: &[u8]) -> Result<Payload, RecordError> {
        let insists = |rule: &EncryptionRule| rule.providers.iter().all(|provider| provider.key().is_some());
        let payload = self.open_either(key, stored)?;
        if self.is_empty() {
            return Ok(payload);
        }
        let (sealed, rule) = (Sealed::parse(stored), self.rule(&resource_within(key)));
        if sealed.is_none() && rule.is_some_and(insists) {
            return Err(RecordError::NotSealed(key.clone()));
        }
        let is_current =
            sealed.map(|it| it.key_name) == rule.and_then(EncryptionRule::sealing_key).map(SealingKey::name);
        if !is_current
            && key.resource.contains(':')
            && let Some(outdated) = &mut *self.outdated.lock()
        {
            outdated.push(key.clone());
        }
        Ok(payload)
    }

    /// The bookkeeping records, those of guests among them, that the store has found under another key than the one that
    /// seals them now. No client can rewrite these. Only the first call returns any.
    pub fn take_outdated(&self) -> Vec<Key> {
        self.outdated.lock().take().unwrap_or_default()
    }

    /// Reads a stored form, sealed or not. The key of any rule will do, so that a resource can move from one to another.
    pub(crate) fn open_either(&self, key: &Key, stored: &[u8]) -> Result<Payload, RecordError> {
        Payload::from_bytes(&self.unseal(key, stored)?).ok_or_else(|| RecordError::Malformed(key.clone()))
    }

    /// The plain bytes of something that may be sealed.
    pub(crate) fn unseal<'a>(&self, key: &Key, stored: &'a [u8]) -> Result<Cow<'a, [u8]>, RecordError> {
        let Some(sealed) = Sealed::parse(stored) else { return Ok(stored.into()) };
        let keys = self.rules.iter().flat_map(|rule| &rule.providers).filter_map(Provider::key);
        let mut namesakes = keys.filter(|sealing| sealing.name() == sealed.key_name).peekable();
        if namesakes.peek().is_none() {
            return Err(RecordError::MissingKey(key.clone(), sealed.key_name.into()));
        }
        let plain = namesakes.find_map(|sealing| sealing.open(key, &sealed));
        plain.map(Cow::Owned).ok_or_else(|| RecordError::WrongKey(key.clone(), sealed.key_name.into()))
    }
}
