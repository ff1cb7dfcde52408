//! Revisions, snapshots and watches over keys and bytes.
