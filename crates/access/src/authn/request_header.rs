//! Users whom an authenticating proxy names in headers.

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use roadstead_model::{Str, User};

/// Which proxies are believed, and the headers that they use. Fields are named after kube-apiserver's flags.
#[derive(Clone, Debug, Default)]
pub struct RequestHeaders {
    /// The common names that a proxy's certificate may have. Empty for any.
    pub allowed_names: Vec<String>,
    /// The headers with the user's name. The first that has a value counts.
    pub username: Vec<String>,
    /// The headers with the user's uid. The first that has a value counts.
    pub uid: Vec<String>,
    /// The headers whose every value is a group.
    pub group: Vec<String>,
    /// A header that begins with one of these is an entry of the user's `extra`.
    pub extra_prefix: Vec<String>,
}

impl RequestHeaders {
    /// The user whom the proxy with this common name speaks for, if it may and does.
    pub(super) fn user(&self, proxy: &str, headers: &HeaderMap) -> Option<User> {
        if !self.allowed_names.is_empty() && !self.allowed_names.iter().any(|name| name == proxy) {
            return None;
        }
        let values = |names: &[String]| -> Option<Vec<Str>> {
            let values = names.iter().flat_map(|name| headers.get_all(name)).filter(|value| !value.is_empty());
            values.map(|value| Str::from_utf8(value).ok()).collect()
        };
        let mut user = User {
            name: values(&self.username)?.into_iter().next()?,
            uid: values(&self.uid)?.into_iter().next().unwrap_or_default(),
            groups: values(&self.group)?,
            ..User::default()
        };
        for (name, value) in headers {
            if let Some(key) = self.extra_key(name.as_str()) {
                let key = percent_decode_str(key).decode_utf8_lossy().into();
                user.extra.entry(key).or_default().push(Str::from_utf8(value).ok()?);
            }
        }
        Some(user)
    }

    /// Removes these headers from a request. Aggregated API servers are told to believe them too, so a caller's own
    /// must not reach those.
    pub fn remove_from(&self, headers: &mut HeaderMap) {
        let names = || self.username.iter().chain(&self.uid).chain(&self.group);
        let is_ours = |name: &str| names().any(|it| it.eq_ignore_ascii_case(name)) || self.extra_key(name).is_some();
        for name in headers.keys().filter(|name| is_ours(name.as_str())).cloned().collect::<Vec<_>>() {
            headers.remove(name);
        }
    }

    fn extra_key<'a>(&self, header: &'a str) -> Option<&'a str> {
        self.extra_prefix.iter().find_map(|prefix| {
            header.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|it| it.1)
        })
    }
}
