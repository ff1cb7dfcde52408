//! What holds whatever the back end.

use super::*;
use crate::backend::Memory;
use crate::publisher::Publisher;
use crate::snapshot::State;

fn empty_hub() -> std::sync::Arc<Publisher> {
    Publisher::new(State::new(Revision::FIRST, Vec::new(), &[]), &Options::default())
}

#[test]
fn a_payload_gives_back_its_envelope() {
    let long = "é".repeat(10_000);
    let labels = [("a", ""), ("b", long.as_str()), ("c", "a")];
    let fields = [("spec.nodeName", "n")];
    let owners = ["o1", "o2"];
    let (hidden, body) = (b"\xff".as_slice(), b"{}".as_slice());
    let envelope = Envelope {
        version: "v1",
        uid: "u",
        labels: &labels,
        fields: &fields,
        owners: &owners,
        deleting: true,
        hidden,
        body,
    };
    let payload = Payload::from_bytes(envelope.encode().as_bytes()).unwrap();
    assert_eq!((payload.version(), payload.uid(), payload.is_deleting()), ("v1", "u", true));
    assert_eq!(payload.labels().collect::<Vec<_>>(), labels);
    assert_eq!(payload.fields().collect::<Vec<_>>(), fields);
    assert_eq!(payload.owners().collect::<Vec<_>>(), owners);
    assert_eq!(["a", "c", "spec.nodeName"].map(|key| payload.label(key)), [Some(""), Some("a"), None]);
    assert_eq!((payload.hidden(), payload.body()), (hidden, body));
    assert_eq!(Record::new(key("pods/a/x"), Revision::FIRST, payload).body_bytes(), body);
}

#[test]
fn a_payload_cut_before_its_body_is_refused() {
    let payload = Envelope { version: "v1", labels: &[("a", "b")], ..Envelope::default() }.encode();
    let bytes = payload.as_bytes();
    assert!((0..bytes.len()).all(|length| Payload::from_bytes(&bytes[..length]).is_none()));
}

#[test]
fn keys_sort_as_etcd_sorts_their_bytes() {
    assert!(["nodes/z", "pods/a-b/x", "pods/a/x", "pods/a/x-y", "pods/ab/a"].map(key).is_sorted());
}

#[test]
fn a_missing_field_is_empty_and_a_missing_label_is_not() {
    let record = Record::new(key("pods/a/x"), Revision::FIRST, body(""));
    assert!(pods().with_field("spec.nodeName", "").matches(&record));
    assert!(!pods().with_label("app", "").matches(&record));
}

#[test]
fn revisions_from_another_replica_may_leave_gaps() {
    let publisher = empty_hub();
    let store = Store::new(Memory::new(publisher.clone(), &Options::default()), publisher.clone());
    let mut watch = store.watch(pods(), Revision::FIRST).unwrap();
    let mut draft = publisher.draft();
    draft.apply(Revision(10), [(key("pods/a/x"), Some(body(""))), (key("pods/a/y"), Some(body("")))]);
    draft.apply(Revision(20), [(key("pods/a/x"), None)]);
    draft.state.revision = Revision(25);
    publisher.publish(draft);

    assert_eq!(drain(&mut watch).iter().map(|event| event.revision.0).collect::<Vec<_>>(), [10, 10, 20]);
    assert_eq!(watch.progress(), Revision(25));
    let counts = [9, 10, 15, 22].map(|at| store.snapshot_at(Revision(at)).unwrap().count(&pods(), None));
    assert_eq!(counts, [0, 2, 2, 1]);
}
