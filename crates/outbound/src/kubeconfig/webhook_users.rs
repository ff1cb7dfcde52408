//! The kubeconfig whose users are named after the admission webhooks to which they are shown.

use std::collections::BTreeMap;
use std::path::Path;

use roadstead_model::{Str, Value};

use super::plugin::Setting;
use super::{Context, Kubeconfig, Result, invalid};
use crate::{Options, UserClient};

/// The fields of a user that calls to webhooks honour.
const FIELDS: &str = "client-certificate client-certificate-data client-key client-key-data exec extensions password \
                      token tokenFile username";

/// The credentials for webhooks, by the host that they are for.
#[derive(Clone, Default)]
pub struct WebhookUsers {
    users: BTreeMap<Str, Context>,
    /// The user of the current context, for hosts that no name covers.
    current: Option<Context>,
}

impl WebhookUsers {
    /// Reads a kubeconfig, and requires each of its users to be usable. Its clusters are ignored.
    pub fn load(path: &Path) -> Result<Self> {
        let config = Kubeconfig::load(Some(path))?;
        let mut users = BTreeMap::new();
        for (name, user) in config.users {
            let context = context_of(user).map_err(|why| invalid(format_args!("user {name:?}: {why}")))?;
            users.insert(name, context);
        }
        let context = config.current.and_then(|name| config.contexts.get(&name));
        let current = context.and_then(|context| users.get(context["user"].str())).cloned();
        Ok(Self { users, current })
    }

    /// The user for `HOST` or `HOST:PORT`. An exact name comes before one such as `*.svc`, and the port may be left out
    /// of a name only if it is 443. The last resorts are `*` and the current context.
    pub fn for_host(&self, authority: &str) -> Option<&Context> {
        let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let address = if has_port { authority.to_owned() } else { format!("{authority}:443") };

        let named = |target: &str| {
            let mut wildcards = target.match_indices('.').map(|(dot, _)| format!("*{}", &target[dot..]));
            self.users.get(target).or_else(|| wildcards.find_map(|name| self.users.get(name.as_str())))
        };
        let host = address.strip_suffix(":443").map(|host| host.trim_matches(['[', ']']));
        named(&address).or_else(|| named(host?)).or_else(|| self.users.get("*")).or(self.current.as_ref())
    }
}

fn context_of(user: Value) -> Result<Context> {
    if let Some(field) = user.entries().keys().find(|field| !FIELDS.split(' ').any(|known| known == *field)) {
        return Err(invalid(format_args!("{field} is not supported in calls to webhooks")));
    }
    let context = Context {
        namespace: Str::default(),
        cluster: Value::object(),
        user,
        plugin_setting: Setting::Unattended,
        is_in_cluster: false,
    };
    let context = context.with_certificates_inlined()?;
    UserClient::new(&context, Options::default())?;
    Ok(context)
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;

    #[test]
    fn the_most_exact_name_gives_a_host_its_user() {
        let names = ["a.shop.svc", "a.shop.svc:8443", "*.shop.svc", "*.svc", "*.example.com:443", "b.example.com", "*"];
        let users = names.map(|name| (Str::from(name), context_of(value!({"token": name})).unwrap()));
        let users = WebhookUsers { users: users.into(), current: None };
        for (host, name) in [
            ("a.shop.svc:443", "a.shop.svc"),
            ("a.shop.svc:8443", "a.shop.svc:8443"),
            ("a.shop.svc:9443", "*"),
            ("b.shop.svc", "*.shop.svc"),
            ("b.bank.svc:443", "*.svc"),
            ("b.example.com", "*.example.com:443"),
        ] {
            assert_eq!(users.for_host(host).unwrap().user["token"], name, "{host}");
        }
    }
}
