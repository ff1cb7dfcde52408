//! An `AuthenticationConfiguration`: the issuers of JSON web tokens, and where anonymous requests are served.

use std::collections::HashSet;

use http::Uri;
use roadstead_model::cel::Type;
use roadstead_model::{Cursor, FaultReason, Str};

use super::jose::ALGORITHMS;
use super::oidc::{ClaimMapping, ClaimSource, IssuerAddress, OidcProvider, ValidationRule};
use super::{AnonymousAccess, is_extra_key};
use crate::config_file::Layout::{Flag, List, Object, Text};
use crate::config_file::{self, Layout};
use crate::expression::{Expression, Variable};

const MAX_ISSUERS: usize = 64;

const LAYOUT: Layout = Object(&[
    ("apiVersion", Text),
    ("kind", Text),
    ("jwt", List(&AUTHENTICATOR)),
    ("anonymous", Object(&[("enabled", Flag), ("conditions", List(&Object(&[("path", Text)])))])),
]);
const AUTHENTICATOR: Layout = Object(&[
    ("issuer", ISSUER),
    ("claimValidationRules", List(&CLAIM_RULE)),
    ("claimMappings", MAPPINGS),
    ("userValidationRules", List(&Object(&[("expression", Text), ("message", Text)]))),
]);
const ISSUER: Layout = Object(&[
    ("url", Text),
    ("discoveryURL", Text),
    ("certificateAuthority", Text),
    ("audiences", List(&Text)),
    ("audienceMatchPolicy", Text),
    ("egressSelectorType", Text),
]);
const CLAIM_RULE: Layout = Object(&[("claim", Text), ("requiredValue", Text), ("expression", Text), ("message", Text)]);
const MAPPINGS: Layout = Object(&[
    ("username", PREFIXED_SOURCE),
    ("groups", PREFIXED_SOURCE),
    ("uid", Object(&[("claim", Text), ("expression", Text)])),
    ("extra", List(&Object(&[("key", Text), ("valueExpression", Text)]))),
]);
const PREFIXED_SOURCE: Layout = Object(&[("claim", Text), ("prefix", Text), ("expression", Text)]);

pub(super) struct AuthenticationConfig {
    pub providers: Vec<OidcProvider>,
    /// `None` if the file leaves this to `--anonymous-auth`.
    pub anonymous: Option<AnonymousAccess>,
}

impl AuthenticationConfig {
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        config_file::parse(text, "AuthenticationConfiguration", &LAYOUT, |root| Self {
            providers: providers(root.field("jwt")),
            anonymous: root.field("anonymous").present().map(anonymous_access),
        })
    }
}

fn anonymous_access(anonymous: Cursor<'_>) -> AnonymousAccess {
    let conditions = anonymous.field("conditions");
    let paths: Vec<Str> = conditions.items().iter().map(|condition| condition["path"].str().into()).collect();
    match (anonymous["enabled"].is_true(), paths.is_empty()) {
        (true, true) => AnonymousAccess::Everywhere,
        (true, false) => AnonymousAccess::At(paths),
        (false, is_unconditional) => {
            conditions.check(is_unconditional, "enabled should be set to true when conditions are defined");
            AnonymousAccess::Nowhere
        }
    }
}

fn providers(list: Cursor<'_>) -> Vec<OidcProvider> {
    if !list.max_items(MAX_ISSUERS) {
        return Vec::new();
    }
    let (mut urls, mut discovery_urls) = (HashSet::new(), HashSet::new());
    let mut providers = Vec::new();
    for entry in list.each() {
        let issuer = entry.field("issuer");
        let (address, audiences) = (issuer_address(issuer), audiences(issuer));
        let mapping = claim_mapping(entry);

        issuer.field("url").unique(&mut urls);
        if address.discovery_url.is_some() {
            issuer.field("discoveryURL").unique(&mut discovery_urls);
        }
        match OidcProvider::new(address, audiences, ALGORITHMS.map(Str::from).into(), mapping) {
            Ok(provider) => providers.push(provider),
            Err(why) => issuer.field("certificateAuthority").fault(FaultReason::Invalid, why),
        }
    }
    providers
}

fn issuer_address(issuer: Cursor<'_>) -> IssuerAddress {
    let given = |place: Cursor<'_>| Some(place.str().to_owned()).filter(|text| !text.is_empty());
    let (url, discovery) = (issuer.field("url"), issuer.field("discoveryURL"));
    if url.required() {
        validate_url(url);
    }
    if !discovery.is_zero() {
        let differs = discovery.str().trim_end_matches('/') != url.str().trim_end_matches('/');
        discovery.check(differs, "discoveryURL must be different from URL");
        validate_url(discovery);
    }
    let egress = issuer.field("egressSelectorType");
    egress.check(egress.is_zero(), "Roadstead has no egress selectors; it obeys HTTPS_PROXY");

    IssuerAddress {
        url: url.str().into(),
        discovery_url: given(discovery),
        authorities: given(issuer.field("certificateAuthority")),
    }
}

fn validate_url(url: Cursor<'_>) {
    let Ok(parsed) = url.str().parse::<Uri>() else { return url.invalid("must be a URL") };
    let has_user = parsed.authority().is_some_and(|host| host.as_str().contains('@'));
    url.check(parsed.scheme_str() == Some("https"), "URL scheme must be https");
    url.check(!has_user, "URL must not contain a username or password");
    url.check(parsed.query().is_none(), "URL must not contain a query");
    url.check(!url.str().contains('#'), "URL must not contain a fragment");
}

fn audiences(issuer: Cursor<'_>) -> Vec<Str> {
    let (audiences, policy) = (issuer.field("audiences"), issuer.field("audienceMatchPolicy"));
    audiences.needed("at least one audience is required");
    let mut seen = HashSet::new();
    for audience in audiences.each() {
        if audience.required() {
            audience.unique(&mut seen);
        }
    }
    match (audiences.items().len(), policy.str()) {
        (_, "MatchAny") | (0 | 1, "") => {}
        (0 | 1, _) => policy.invalid("audienceMatchPolicy must be empty or MatchAny for single audience"),
        (_, given) => policy.invalid_showing(given, "audienceMatchPolicy must be MatchAny for multiple audiences"),
    }
    audiences.strs().map(Str::from).collect()
}

fn claim_mapping(entry: Cursor<'_>) -> ClaimMapping {
    let claims = Variable::new("claims", Type::map(Type::String, Type::Dyn));
    let mut mapping = ClaimMapping::default();
    add_claim_rules(entry.field("claimValidationRules"), &claims, &mut mapping);

    let mappings = entry.field("claimMappings");
    let username = mappings.field("username");
    if username["claim"].is_zero() && username["expression"].is_zero() {
        username.missing("claim or expression is required");
    }
    mapping.username = prefixed_source(username, &claims);
    mapping.groups = prefixed_source(mappings.field("groups"), &claims);
    mapping.uid = claim_source(mappings.field("uid"), &claims);
    mapping.extra = extra_mappings(mappings.field("extra"), &claims);
    require_verified_email(username.field("expression"), &mapping);

    mapping.user_rules = user_rules(entry.field("userValidationRules"));
    mapping
}

fn add_claim_rules(rules: Cursor<'_>, claims: &Variable, mapping: &mut ClaimMapping) {
    let (mut names, mut expressions) = (HashSet::new(), HashSet::new());
    for rule in rules.each() {
        let (claim, value, message) = (rule.field("claim"), rule.field("requiredValue"), rule.field("message"));
        match (claim.is_zero(), rule["expression"].is_zero()) {
            (true, true) => rule.missing("claim or expression is required"),
            (false, false) => rule.invalid_showing(claim.str(), "claim and expression can't both be set"),
            (false, true) => {
                message.check(message.is_zero(), "may not be specified when claim is set");
                claim.unique(&mut names);
                mapping.required_claims.push((claim.str().into(), value.str().into()));
            }
            (true, false) => {
                value.check(value.is_zero(), "may not be specified when expression is set");
                mapping.claim_rules.extend(validation_rule(rule, claims, &mut expressions));
            }
        }
    }
}

fn user_rules(rules: Cursor<'_>) -> Vec<ValidationRule> {
    let texts = Type::list(Type::String);
    let fields = [
        ("username", Type::String),
        ("uid", Type::String),
        ("groups", texts.clone()),
        ("extra", Type::map(Type::String, texts)),
    ];
    let user = Variable::new("user", Type::object("kubernetes.UserInfo", fields));
    let mut expressions = HashSet::new();
    rules.each().filter_map(|rule| validation_rule(rule, &user, &mut expressions)).collect()
}

fn validation_rule(rule: Cursor<'_>, variable: &Variable, seen: &mut HashSet<Str>) -> Option<ValidationRule> {
    let source = rule.field("expression");
    let expression = variable.compile(source, &[Type::Bool])?;
    source.unique(seen);
    Some(ValidationRule { expression, message: rule["message"].str().into() })
}

fn claim_source(source: Cursor<'_>, claims: &Variable) -> Option<ClaimSource> {
    match (source["claim"].str(), source["expression"].str()) {
        ("", "") => None,
        (name, "") => Some(ClaimSource::Claim { name: name.into(), prefix: source["prefix"].str().into() }),
        ("", _) => claims.compile(source.field("expression"), &[]).map(ClaimSource::Expression),
        _ => {
            source.invalid_showing("", "claim and expression can't both be set");
            None
        }
    }
}

/// A source whose claim needs a prefix. An empty one must be spelled out, since it lets the issuer name anybody.
fn prefixed_source(source: Cursor<'_>, claims: &Variable) -> Option<ClaimSource> {
    let (found, prefix) = (claim_source(source, claims)?, source.field("prefix"));
    match found {
        ClaimSource::Claim { .. } => prefix
            .needed_set("prefix is required when claim is set. It can be set to an empty string to disable prefixing"),
        ClaimSource::Expression(_) => prefix.check(prefix.is_null(), "may not be specified when expression is set"),
    };
    Some(found)
}

fn extra_mappings(list: Cursor<'_>, claims: &Variable) -> Vec<(Str, Expression)> {
    let (mut keys, mut mappings) = (HashSet::new(), Vec::new());
    for mapping in list.each() {
        let key = mapping.field("key");
        let form = "must be a domain-prefixed path in lowercase (such as \"acme.io/foo\")";
        if key.required() && key.check(is_extra_key(key.str()), form) {
            let domain = format!(".{}", key.str().split('/').next().unwrap_or_default());
            let is_reserved = domain.ends_with(".k8s.io") || domain.ends_with(".kubernetes.io");
            key.check(!is_reserved, "k8s.io, kubernetes.io and their subdomains are reserved for Kubernetes use");
            key.unique(&mut keys);
        }
        if let Some(expression) = claims.compile(mapping.field("valueExpression"), &[]) {
            mappings.push((key.str().into(), expression));
        }
    }
    mappings
}

/// At many providers anybody can enter any address, so a name that is made of one needs a look at `email_verified`.
fn require_verified_email(place: Cursor<'_>, mapping: &ClaimMapping) {
    let Some(ClaimSource::Expression(username)) = &mapping.username else { return };
    let rules = mapping.claim_rules.iter().map(|rule| &rule.expression);
    let mut all = rules.chain(mapping.extra.iter().map(|(_, expression)| expression)).chain([username]);

    place.check(
        !selects(username, "email") || all.any(|expression| selects(expression, "email_verified")),
        "claims.email_verified must be used in claimMappings.username.expression or \
         claimMappings.extra[*].valueExpression or claimValidationRules[*].expression when claims.email is used in \
         claimMappings.username.expression",
    );
}

/// Whether an expression has `claims.NAME` or `claims.?NAME`. Kubernetes does not count `claims["NAME"]` either.
fn selects(expression: &Expression, claim: &str) -> bool {
    let source = expression.source.replace(".?", ".");
    let words = source.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
    words.filter_map(|word| word.strip_prefix("claims.")).any(|path| path.split('.').next() == Some(claim))
}

#[cfg(test)]
mod tests;
