//! A server of your own: the core group, RBAC and one kind that is compiled in, on one port.
//!
//! `cargo run -p roadstead-server --example embedded`, then `kubectl explain boats`.

use std::error::Error;

use roadstead_server::kind::{CompiledKind, Context, Cursor, Strategy};
use roadstead_server::{Config, Server, Value};

const BOATS: CompiledKind = CompiledKind {
    api_version: "harbour.example.com/v1",
    kind: "Boat",
    plural: "boats",
    short_names: &[],
    namespaced: true,
    schema: "
        type: object
        description: A vessel at anchor.
        properties:
          spec:
            type: object
            properties:
              masts: {type: integer, description: From 1 to 7. One by default.}",
    strategy: &Boat,
};

struct Boat;

impl Strategy for Boat {
    fn apply_defaults(&self, boat: &mut Value) {
        boat.set_default("spec.masts", 1);
    }

    fn validate(&self, boat: Cursor<'_>, _old: Option<&Value>, _: &Context<'_>) {
        boat.field("spec.masts").within(1..=7);
    }
}

async fn start() -> Result<Server, Box<dyn Error>> {
    let mut config = Config::default();
    config.api.kinds.push(BOATS);
    config.api.runtime_config = "api/all=false,v1,rbac.authorization.k8s.io/v1,harbour.example.com/v1".parse()?;
    config.control.controllers = "garbagecollector,namespace".parse()?;
    Ok(Server::start(config).await?)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = start().await?;
    println!("export KUBECONFIG={}", server.kubeconfig().display());
    tokio::signal::ctrl_c().await?;
    server.shutdown().await;
    Ok(())
}

#[tokio::test]
async fn it_serves_the_chosen_groups_and_its_own() -> Result<(), Box<dyn Error>> {
    use roadstead_model::value;
    use roadstead_outbound::{ApiClient, Kubeconfig};

    let server = start().await?;
    let client = ApiClient::new(&Kubeconfig::load(Some(server.kubeconfig()))?.context(None)?)?;
    let groups = client.get("/apis").await?.take("groups");
    let names: Vec<_> = groups.items().iter().map(|group| group["name"].str()).collect();
    assert_eq!(names, ["rbac.authorization.k8s.io", "harbour.example.com"]);
    client.get("/api/v1/namespaces/default").await?;
    assert!(client.get("/openapi/v3/apis/harbour.example.com/v1").await?.to_string().contains("A vessel at anchor."));

    let boats = "/apis/harbour.example.com/v1/namespaces/default/boats";
    let mut boat = value!({"apiVersion": BOATS.api_version, "kind": "Boat", "metadata": {"generateName": "sloop-"}});
    assert_eq!(client.post(boats, &boat).await?.at("spec.masts").int(), 1);
    boat.set("spec.masts", 8);
    assert_eq!(client.post(boats, &boat).await.err().and_then(|error| error.code()), Some(422));
    server.shutdown().await;
    Ok(())
}
