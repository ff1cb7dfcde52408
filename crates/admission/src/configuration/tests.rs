use super::*;

const POD_SECURITY: &str = "apiVersion: pod-security.admission.config.k8s.io/v1, kind: PodSecurityConfiguration";
const QUOTA: &str = "apiVersion: apiserver.config.k8s.io/v1, kind: ResourceQuotaConfiguration";
const WEBHOOKS: &str = "apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration";

fn parse(plugins: &str) -> Result<Configuration, String> {
    let text = format!("apiVersion: {API_VERSION}\nkind: AdmissionConfiguration\nplugins: [{plugins}]");
    Configuration::parse(&yaml::parse(text.as_bytes()).unwrap().value, Path::new("/nonexistent"))
}

fn inline(name: &str, head: &str, rest: &str) -> String {
    format!("{{name: {name}, configuration: {{{head}, {rest}}}}}")
}

#[test]
fn what_would_not_be_honoured_is_refused_by_name() {
    let pod_security = |rest| inline("PodSecurity", POD_SECURITY, rest);
    let quota = |rest| inline("ResourceQuota", QUOTA, rest);
    let webhooks = |rest| inline("MutatingAdmissionWebhook", WEBHOOKS, rest);
    for (plugins, refusal) in [
        ("{name: EventRateLimit, path: a}".into(), r#"plugins[0].name: Unsupported value: "EventRateLimit""#),
        ("{name: PodSecurity}, {name: PodSecurity}".into(), "plugins[1].name: Duplicate"),
        ("{name: PodSecurity, config: {}}".into(), "plugins[0].config: Forbidden: unknown field"),
        ("{name: PodSecurity, path: absent}".into(), "plugins[0].path: Invalid"),
        (inline("PodSecurity", QUOTA, "defaults: {}"), "configuration.kind: Unsupported"),
        (pod_security("default: {}"), "configuration.default: Forbidden"),
        (pod_security("defaults: restricted"), "must be an object"),
        (pod_security("defaults: {enforce: strict}"), "defaults.enforce: Invalid"),
        (pod_security("defaults: {warn-version: 1.30}"), "must be a string"),
        (pod_security("exemptions: {namespaces: a}"), "must be a list"),
        (pod_security("exemptions: {namespaces: [A]}"), "exemptions.namespaces[0]: Invalid"),
        (pod_security("exemptions: {usernames: [a, a]}"), "exemptions.usernames[1]: Duplicate"),
        (quota("limitedResources: [{matchContains: [cpu]}]"), "limitedResources[0].resource: Required"),
        (quota("limitedResources: [{resource: pods, matchScopes: [{scopeName: Class}]}]"), "scopeName: Unsupported"),
        (webhooks("kubeConfigFile: relative"), "must be an absolute file path"),
        (webhooks("kubeConfigFile: /nonexistent/a"), "cannot read"),
        (webhooks("staticManifestsDir: relative"), "must be an absolute file path"),
    ] {
        let why = parse(&plugins).err().unwrap_or_default();
        assert!(why.contains(refusal), "{plugins}: {why}");
    }
}

#[test]
fn the_earlier_versions_of_each_configuration_are_read() {
    let plugins = [
        inline("PodSecurity", &POD_SECURITY.replace("/v1", "/v1beta1"), "defaults: {}"),
        inline("ResourceQuota", "apiVersion: resourcequota.admission.k8s.io/v1beta1", "kind: Configuration"),
        inline("ValidatingAdmissionWebhook", "apiVersion: apiserver.config.k8s.io/v1alpha1", "kind: WebhookAdmission"),
    ];
    assert_eq!(parse(&plugins.join(", ")).err(), None);
}
