//! One server and the credentials for it.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use roadstead_model::{Map, Str, User, Value, value, yaml};

use super::plugin::Setting;
use super::{FILE_FIELDS, Plugin, Result, allowed, invalid, read_file};
use crate::{Identity, Options, Proxy};

const CERTIFICATE_FIELDS: [&str; 3] = ["certificate-authority", "client-certificate", "client-key"];

/// A context of a [`Kubeconfig`](super::Kubeconfig), with its cluster and its user.
#[derive(Clone, PartialEq)]
pub struct Context {
    pub(super) namespace: Str,
    pub(super) cluster: Value,
    pub(super) user: Value,
    pub(super) plugin_setting: Setting,
    /// Whether the server is this pod's own. `HTTPS_PROXY` is then the way out of the cluster, and not to the server.
    pub(super) is_in_cluster: bool,
}

impl Context {
    pub(crate) fn without_user(server: &str) -> Self {
        Self {
            namespace: Str::default(),
            cluster: value!({"server": server}),
            user: Value::object(),
            plugin_setting: Setting::Unattended,
            is_in_cluster: false,
        }
    }

    /// The server's URL, with no slash at its end. It may have a path.
    pub fn server(&self) -> &str {
        self.cluster["server"].str()
    }

    /// The namespace that commands work in unless they are told another.
    pub fn namespace(&self) -> &str {
        if self.namespace.is_empty() { "default" } else { &self.namespace }
    }

    /// Lets the credential plugin prompt on the terminal, for a command that a person runs.
    pub fn with_terminal(&self) -> Self {
        Self { plugin_setting: Setting::Terminal, ..self.clone() }
    }

    /// The same context for another URL of the same server. That must have no slash at its end.
    pub fn with_server(&self, server: &str) -> Self {
        let mut context = self.clone();
        context.cluster.set("server", server);
        context
    }

    /// The same context for a user who has this token and nothing else.
    pub fn with_token(&self, token: &str) -> Self {
        Self { user: value!({"token": token}), ..self.clone() }
    }

    /// The same server for the bearer of a token, who reaches it at this URL. Of this context it has only what
    /// recognizes the server.
    pub fn for_another_machine(&self, server: &str, token: &str) -> Result<Self> {
        let mut context = Self::without_user(server).with_token(token);
        for field in ["certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name"] {
            context.cluster.copy_from(&self.cluster, field);
        }
        context.checked()
    }

    /// The same context, impersonating this user and no other.
    pub fn acting_as(&self, name: &str, groups: &[String]) -> Self {
        let mut context = self.clone();
        context.user.make_object().retain(|field, _| !field.starts_with("as-"));
        context.user.set("as", name);
        context.user.set("as-groups", (!groups.is_empty()).then(|| groups.to_vec()));
        context
    }

    /// A kubeconfig that has this context alone, under `name`, and names no file.
    pub fn to_standalone(&self, name: &str) -> Result<Vec<u8>> {
        let mut user = self.user.clone();
        user.set("token", self.token()?);
        user.take("tokenFile");
        Ok(Self { user, ..self.clone() }.to_kubeconfig(name))
    }

    /// A kubeconfig that has this context alone, under `name` and with no namespace. It runs the same credential plugin,
    /// and reads the same token file.
    pub fn to_kubeconfig(&self, name: &str) -> Vec<u8> {
        yaml::to_vec(&value!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": &self.cluster}],
            "users": [{"name": name, "user": &self.user}],
        }))
    }

    pub(super) fn with_certificates_inlined(mut self) -> Result<Self> {
        for entry in [&mut self.cluster, &mut self.user] {
            for field in CERTIFICATE_FIELDS {
                let path = entry.take(field);
                let data = format!("{field}-data");
                if !path.is_zero() && entry[data.as_str()].is_zero() {
                    entry.set(&data, BASE64_STANDARD.encode(read_file(Path::new(path.str()))?));
                }
            }
        }
        Ok(self)
    }

    pub(super) fn restricted_to_data(mut self, allowed_plugins: &[String]) -> Result<Self> {
        let names_file = |field: &&str| !self.cluster[*field].is_zero() || !self.user[*field].is_zero();
        if let Some(field) = FILE_FIELDS.into_iter().find(names_file) {
            return Err(invalid(format_args!("a stored kubeconfig may not name a local file, as its {field} does")));
        }
        if let Some(plugin) = self.plugin() {
            self.plugin_setting = allowed::admit(&plugin, allowed_plugins)?;
        }
        Ok(self)
    }

    pub(super) fn checked(mut self) -> Result<Self> {
        let given = self.server().trim().trim_end_matches('/');
        let server = if given.contains("://") { given.to_owned() } else { format!("https://{given}") };
        let is_plain = |url: Uri| url.authority().is_some_and(|host| !host.as_str().contains('@'));
        if !server.starts_with("https://") || server.contains(['?', '#']) || !server.parse().is_ok_and(is_plain) {
            return Err(invalid("the cluster's server must be an https URL, with no user and no query"));
        }
        self.cluster.set("server", server);
        if !self.user["auth-provider"].is_zero() {
            return Err(invalid("the user's auth-provider is not supported: use a credential plugin or a token"));
        }
        self.options()?;
        Ok(self)
    }

    /// Takes the path out of the server's URL. client-go drops its query too.
    pub(super) fn split_for_webhook(mut self) -> Result<(Self, String)> {
        let unusable = || invalid("the cluster's server must be an http or https URL, with no user");
        let url: Uri = self.server().trim().parse().map_err(|_| unusable())?;
        let host = url.authority().filter(|host| !host.as_str().contains('@')).ok_or_else(unusable)?;
        let path = format!("/{}", url.path().trim_matches('/'));

        let scheme = url.scheme_str().unwrap_or("https");
        self.cluster.set("server", format!("{scheme}://{host}"));
        match scheme {
            "https" => Ok((self.checked()?, path)),
            "http" => Ok((Self { user: Value::object(), ..self }, path)),
            _ => Err(unusable()),
        }
    }

    pub(crate) fn options(&self) -> Result<Options> {
        let identity = match (decode(&self.user, "client-certificate-data")?, decode(&self.user, "client-key-data")?) {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            (None, None) => None,
            _ => return Err(invalid("the user needs both a client certificate and its key, or neither")),
        };
        let ca_bundle = decode(&self.cluster, "certificate-authority-data")?;
        let insecure = self.cluster["insecure-skip-tls-verify"].is_true();
        if insecure && ca_bundle.is_some() {
            return Err(invalid("the cluster has both a certificate authority and insecure-skip-tls-verify"));
        }
        let server_name = self.cluster["tls-server-name"].as_str().filter(|name| !name.is_empty()).map(String::from);
        let proxy = match self.cluster["proxy-url"].str().trim() {
            "" if self.is_in_cluster => Proxy::Direct,
            "" => Proxy::Environment,
            url => Proxy::Url(url.parse().map_err(|fault| invalid(format_args!("the cluster's proxy-url {fault}")))?),
        };
        let allow_plain_http = self.server().starts_with("http://");
        Ok(Options { ca_bundle, server_name, identity, insecure, proxy, allow_plain_http, ..Options::default() })
    }

    /// Whether the token comes from a file, which its owner may replace.
    pub(crate) fn has_token_file(&self) -> bool {
        !self.user["tokenFile"].is_zero()
    }

    /// The bearer token that the user has, or that their token file has now.
    pub fn token(&self) -> Result<Option<String>> {
        let text = match self.has_token_file() {
            true => String::from_utf8_lossy(&read_file(Path::new(self.user["tokenFile"].str()))?).into_owned(),
            false => self.user["token"].str().to_owned(),
        };
        Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned()).filter(|token| !token.is_empty()))
    }

    /// The `Authorization` header, unless a certificate or a plugin stands for the user.
    pub(crate) fn authorization(&self) -> Result<Option<String>> {
        let name = self.user["username"].str();
        let password = self.user["password"].str();
        let basic =
            (!name.is_empty()).then(|| format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}"))));
        Ok(self.token()?.map(|token| format!("Bearer {token}")).or(basic))
    }

    pub(crate) fn plugin(&self) -> Option<Plugin<'_>> {
        let exec = &self.user["exec"];
        exec.is_set().then_some(Plugin { exec, cluster: &self.cluster, setting: self.plugin_setting })
    }

    pub(crate) fn may_prompt(&self) -> bool {
        self.plugin().is_some_and(|plugin| plugin.is_interactive())
    }

    pub(crate) fn allows_compression(&self) -> bool {
        !self.cluster["disable-compression"].is_true()
    }

    /// The user whom the context always acts as.
    pub(crate) fn impersonated(&self) -> Option<User> {
        let fields = [("username", "as"), ("uid", "as-uid"), ("groups", "as-groups"), ("extra", "as-user-extra")];
        let info: Map = fields.into_iter().map(|(field, from)| (field, self.user[from].clone())).collect();
        Some(User::from_value(&info.into())).filter(|user| *user != User::default())
    }
}

/// Decodes a field in base64. Long values are often folded over lines, so white space is ignored.
fn decode(entry: &Value, field: &str) -> Result<Option<Vec<u8>>> {
    let text: String = entry[field].str().split_ascii_whitespace().collect();
    let decoded = BASE64_STANDARD.decode(text).map_err(|_| invalid(format_args!("{field} is not base64")))?;
    Ok(Some(decoded).filter(|bytes| !bytes.is_empty()))
}
