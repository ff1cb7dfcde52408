//! What each built-in Kubernetes kind adds to the generic verbs.
