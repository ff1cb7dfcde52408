use super::*;

const ISSUER: &str = "issuer: {url: 'https://a', audiences: [a]}";
const NAME: &str = "username: {claim: sub, prefix: ''}";

fn parse(body: &str) -> Result<AuthenticationConfig, String> {
    let head = "\u{feff}# ours\r\napiVersion: apiserver.config.k8s.io/v1beta1\r\nkind: AuthenticationConfiguration\r\n";
    AuthenticationConfig::parse(format!("{head}{body}\r\n").as_bytes())
}

#[track_caller]
fn check(body: &str, fault: &str) {
    let said = parse(body).err().unwrap_or_default();
    assert!(said.contains(fault) && said.is_empty() == fault.is_empty(), "{body}: {said}");
}

#[test]
fn a_field_that_would_be_passed_over_is_refused_by_name() {
    check("", "");
    check("anonymous: {enabled: true, condition: []}", "anonymous.condition: Forbidden: unknown field");
    check("anonymous: {enabled: 'false'}", "anonymous.enabled: Invalid value: must be true or false");
    check("anonymous: {enabled: true, conditions: {path: /a}}", "anonymous.conditions: Invalid value");
    check("anonymous: {conditions: [{path: /a}]}", "enabled should be set to true");
    check("jwt: []\r\njwt: []", "jwt");
}

#[test]
fn an_issuer_needs_a_plain_https_url_and_audiences() {
    for (issuer, fault) in [
        ("url: 'https://a', discoveryURL: 'https://b/c', audiences: [a, b], audienceMatchPolicy: MatchAny", ""),
        ("audiences: [a]", "jwt[0].issuer.url: Required value"),
        ("url: 'http://a', audiences: [a]", "scheme must be https"),
        ("url: 'https://u:p@a', audiences: [a]", "username or password"),
        ("url: 'https://a?b', audiences: [a]", "query"),
        ("url: 'https://a', discoveryURL: 'https://a/', audiences: [a]", "must be different"),
        ("url: 'https://a'", "jwt[0].issuer.audiences: Required value"),
        ("url: 'https://a', audiences: [a, b]", "must be MatchAny"),
        ("url: 'https://a', audiences: [a], certificateAuthority: x", "jwt[0].issuer.certificateAuthority"),
        ("url: 'https://a', audiences: [a], egressSelectorType: cluster", "no egress selectors"),
    ] {
        check(&format!("jwt: [{{issuer: {{{issuer}}}, claimMappings: {{{NAME}}}}}]"), fault);
    }
    let entry = format!("{{{ISSUER}, claimMappings: {{{NAME}}}}}");
    check(&format!("jwt: [{entry}, {entry}]"), "jwt[1].issuer.url: Duplicate value");
}

#[test]
fn mappings_are_unambiguous_and_keep_out_of_the_keys_of_kubernetes() {
    for (mappings, fault) in [
        ("", "username: Required value"),
        ("username: {claim: sub}", "username.prefix: Required value"),
        ("username: {expression: claims.sub, prefix: ''}", "may not be specified when expression is set"),
        ("username: {expression: claims.sub, claim: sub}", "can't both be set"),
        ("username: {expression: user.uid}", "undeclared reference"),
        ("username: {expression: 'claims.?email.orValue(\"\")'}", "claims.email_verified must be used"),
        ("username: {expression: 'claims.email_verified ? claims.email : \"\"'}", ""),
        ("username: {expression: claims.emails}, extra: [{key: a.com/b, valueExpression: claims.b}]", ""),
        ("username: {expression: claims.sub}, extra: [{key: b, valueExpression: claims.b}]", "domain-prefixed"),
        ("username: {expression: claims.sub}, extra: [{key: a.k8s.io/b, valueExpression: claims.b}]", "reserved"),
    ] {
        check(&format!("jwt: [{{{ISSUER}, claimMappings: {{{mappings}}}}}]"), fault);
    }
}

#[test]
fn a_rule_is_a_required_claim_or_a_boolean_expression() {
    for (rules, fault) in [
        ("claimValidationRules: [{claim: a}, {expression: 'claims.b == 1', message: m}]", ""),
        ("claimValidationRules: [{}]", "claimValidationRules[0]: Required value"),
        ("claimValidationRules: [{claim: a, requiredValue: true}]", "must be a string"),
        ("claimValidationRules: [{claim: a, message: m}]", "may not be specified when claim is set"),
        ("claimValidationRules: [{expression: claims.a}]", "must evaluate to bool"),
        ("userValidationRules: [{expression: 'user.name == \"\"'}]", "undefined field 'name'"),
        ("userValidationRules: [{expression: 'true'}, {expression: 'true'}]", "[1].expression: Duplicate value"),
    ] {
        check(&format!("jwt: [{{{ISSUER}, claimMappings: {{{NAME}}}, {rules}}}]"), fault);
    }
}
