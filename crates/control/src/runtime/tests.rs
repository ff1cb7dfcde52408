use std::sync::mpsc;

use parking_lot::Mutex;
use roadstead_model::value;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::bench::Bench;
use super::*;

/// Tells of each decision about a Secret. That about `stuck` lasts until it is let go.
struct Teller {
    decided: UnboundedSender<String>,
    released: Mutex<mpsc::Receiver<()>>,
}

impl Controller for Teller {
    fn triggers(&self) -> Vec<Trigger> {
        vec![Trigger::itself("secrets")]
    }

    fn decide(&self, _: &World, key: &Key) -> Plan {
        self.decided.send(key.name.to_string()).ok();
        if key.name == "stuck" {
            self.released.lock().recv().ok();
        }
        Plan::default()
    }
}

/// The test's runtime has one thread, which a decision there would stop.
#[tokio::test]
async fn a_decision_that_does_not_end_stops_neither_writes_nor_other_keys_nor_a_shutdown() {
    let (bench, (release, released)) = (Bench::new().await, mpsc::channel());
    let (decided, mut decisions) = unbounded_channel();
    let teller: Arc<dyn Controller> = Arc::new(Teller { decided, released: released.into() });
    let running = Running { name: "teller", user: crate::own_account("teller"), controller: teller };
    start(bench.client.api(), &Certificates::default(), vec![running]);

    for name in ["stuck", "later"] {
        bench.given("secrets", value!({"metadata": {"name": name}})).await;
        assert_eq!(decisions.recv().await.unwrap(), name);
    }
    bench.client.api().shutdown();
    drop(release);
}
