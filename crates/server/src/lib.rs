//! A Kubernetes API server as a library: TLS, routing, negotiation and streaming.
