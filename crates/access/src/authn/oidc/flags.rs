//! The issuer that the `--oidc-*` flags describe.

use http::Uri;
use roadstead_model::{SettingsError, Str};

use super::{ClaimMapping, ClaimSource, IssuerAddress, OidcProvider};
use crate::authn::jose::ALGORITHMS;
use crate::authn::{OidcSettings, read_file};

impl OidcProvider {
    pub fn from_flags(settings: &OidcSettings) -> Result<Self, SettingsError> {
        validate(settings)?;
        let provider = |authorities: Option<&str>| {
            let url = settings.issuer_url.clone();
            let address = IssuerAddress { url, discovery_url: None, authorities: authorities.map(String::from) };
            let algorithms = settings.signing_algs.iter().map(Str::from).collect();
            Self::new(address, vec![settings.client_id.as_str().into()], algorithms, mapping(settings))
        };
        match &settings.ca_file {
            Some(path) => read_file("oidc-ca-file", path, |bundle| provider(Some(bundle))),
            None => provider(None).map_err(|problem| SettingsError::new("oidc-issuer-url", problem)),
        }
    }
}

fn validate(settings: &OidcSettings) -> Result<(), SettingsError> {
    let url = &settings.issuer_url;
    if !url.starts_with("https://") || url.contains(['?', '#']) || url.parse::<Uri>().is_err() {
        return Err(SettingsError::new("oidc-issuer-url", "it must be an https URL without a query or fragment"));
    }
    for (flag, text) in [("oidc-client-id", &settings.client_id), ("oidc-username-claim", &settings.username_claim)] {
        if text.is_empty() {
            return Err(SettingsError::new(flag, "it cannot be empty"));
        }
    }
    if let Some(unknown) = settings.signing_algs.iter().find(|name| !ALGORITHMS.contains(&name.as_str())) {
        let problem = format!("{unknown:?} is not one of {}", ALGORITHMS.join(", "));
        return Err(SettingsError::new("oidc-signing-algs", problem));
    }
    Ok(())
}

fn mapping(settings: &OidcSettings) -> ClaimMapping {
    let claim = |name: &str, prefix: &str| ClaimSource::Claim { name: name.into(), prefix: prefix.into() };
    let username_prefix = match settings.username_prefix.as_str() {
        "" if settings.username_claim != "email" => format!("{}#", settings.issuer_url),
        "-" => String::new(),
        prefix => prefix.to_owned(),
    };
    ClaimMapping {
        required_claims: settings.required_claims.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        username: Some(claim(&settings.username_claim, &username_prefix)),
        groups: (!settings.groups_claim.is_empty()).then(|| claim(&settings.groups_claim, &settings.groups_prefix)),
        ..ClaimMapping::default()
    }
}
