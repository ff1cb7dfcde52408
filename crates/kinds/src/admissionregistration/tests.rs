use crate::testing::Kind;

#[track_caller]
fn check(url: &str, resources: &str, faults: &[&str]) {
    let webhook = format!(
        "webhooks: [{{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {{url: '{url}'}},
            rules: [{{operations: [CREATE], apiGroups: [a], apiVersions: [v1], resources: {resources}}}]}}]"
    );
    Kind("admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration").create(&webhook).check(faults);
}

#[test]
fn a_webhook_url_is_plain_https() {
    for url in ["https://a.invalid", "HTTPS://a.invalid:8443/a%20b?", "https://[::1]:1/"] {
        check(url, "[a]", &[]);
    }
    for url in ["http://a", "https://", "https:a", "https:///a", "https://u@a", "https://a?x", "https://a#x", "a:443"] {
        check(url, "[a]", &["Invalid webhooks[0].clientConfig.url"]);
    }
    for url in ["https://a b", "https://a:x", "https://{{host}}/", "https://a/%zz", " https://a", "192.0.2.1:443"] {
        check(url, "[a]", &["Required webhooks[0].clientConfig.url"]);
    }
}

#[test]
fn a_wildcard_covers_the_resources_after_it() {
    let check = |resources, faults| check("https://a.invalid", resources, faults);
    check("[a, '*', a/b, 'a/*']", &[]);
    check("['*', a]", &["Invalid webhooks[0].rules[0].resources"]);
    check("[a, '*/*']", &["Invalid webhooks[0].rules[0].resources"]);
    check("['a/*', a/b]", &["Invalid webhooks[0].rules[0].resources[1]"]);
    check("['*/b', a/b]", &["Invalid webhooks[0].rules[0].resources[1]"]);
}

#[test]
fn each_expression_of_a_policy_sees_its_own_variables_and_yields_its_own_type() {
    let check = |more: &str, faults| {
        let policy = format!(
            "metadata: {{name: p}}\nspec:\n  matchConstraints: {{resourceRules: [{{operations: [CREATE], apiGroups: [a], \
             apiVersions: [v1], resources: [a]}}]}}\n  auditAnnotations: [{{key: a, valueExpression: 'null'}}]\n  {more}"
        );
        Kind("admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicy").create(&policy).check(faults);
    };
    let variables = "variables: [{name: a, expression: request.userInfo}, {name: b, expression: variables.a.x == 1}]";
    check(&format!("{variables}\n  validations: [{{expression: variables.b}}]"), &[]);
    check(
        &format!("{variables}\n  matchConditions: [{{name: a, expression: variables.b}}]"),
        &["Invalid spec.matchConditions[0].expression"],
    );
    check(
        "variables: [{name: a, expression: variables.b}, {name: b, expression: '1'}]",
        &["Invalid spec.variables[0].expression"],
    );
    check("paramKind: {apiVersion: v1, kind: A}\n  validations: [{expression: params.a == 1}]", &[]);
    for wrong in ["params.a == 1", "object.a", "request.uid == request.name", "1 >"] {
        check(&format!("validations: [{{expression: '{wrong}'}}]"), &["Invalid spec.validations[0].expression"]);
    }
    let decision = "authorizer.requestResource.check(request.name)";
    check(
        &format!("validations: [{{expression: {decision}.allowed(), messageExpression: {decision}.reason()}}]"),
        &["Invalid spec.validations[0].messageExpression"],
    );
}
