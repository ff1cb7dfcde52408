//! The Kubernetes verbs over a catalog of resources, with access control and admission.
