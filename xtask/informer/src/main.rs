//! `informer list|stream [LABEL_SELECTOR]` follows the ConfigMaps of the cluster in `$KUBECONFIG`. After each event it
//! prints its cache on one line, as sorted `name=rank` words.

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::{WatchStreamExt, reflector, watcher};
use kube::{Api, Client, ResourceExt};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), kube::Error> {
    let mut arguments = std::env::args().skip(1);
    let mut config = watcher::Config::default().page_size(7);
    if arguments.next().as_deref() == Some("stream") {
        config = config.streaming_lists();
    }
    config.label_selector = arguments.next();
    let maps = Api::<ConfigMap>::default_namespaced(Client::try_default().await?);
    let (cache, writer) = reflector::store();
    let mut events = std::pin::pin!(reflector(writer, watcher(maps, config).default_backoff()));
    while let Some(event) = events.next().await {
        if let Err(error) = event {
            eprintln!("{error}");
        }
        let mut words: Vec<_> = cache.state().iter().map(|map| word(map)).collect();
        words.sort();
        println!("{}", words.join(" "));
    }
    Ok(())
}

fn word(map: &ConfigMap) -> String {
    let rank = map.data.as_ref().and_then(|data| data.get("rank"));
    format!("{}={}", map.name_any(), rank.map_or("", String::as_str))
}
