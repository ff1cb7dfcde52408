use std::time::SystemTime;

use tokio_util::sync::CancellationToken;

use super::*;

fn open(mirrors: &Mirrors, counter: &Arc<Counter>) -> Arc<Mirror> {
    let api_resource = ApiResource::default();
    let mirror = Arc::new(Mirror::new(&api_resource, counter.clone(), mirrors.bytes.clone()));
    let following = CancellationToken::new().drop_guard();
    let open = Open { mirror: mirror.clone(), guards: Weak::new(), used: Instant::now(), _following: following };
    mirrors.open.lock().insert((api_resource.version, api_resource.plural), open);
    mirror
}

#[tokio::test(start_paused = true)]
async fn after_an_idle_spell_versions_are_higher_and_the_former_ones_have_expired() {
    let hub = Store::in_memory(Options::default());
    let counter = Arc::new(Counter::start(&hub.snapshot(), SystemTime::now(), &mut Txn::new()));
    let mirrors = Mirrors::default();
    let former = open(&mirrors, &counter).tick().await;
    mirrors.drop_idle();
    assert_eq!(mirrors.all().len(), 1);

    tokio::time::advance(IDLE).await;
    mirrors.drop_idle();
    assert!(mirrors.all().is_empty());
    let next = open(&mirrors, &counter);
    assert!(next.store.revision() > former);
    assert_eq!(next.check_issued(former).unwrap_err().code, 410);
}
