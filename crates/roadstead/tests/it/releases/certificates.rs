//! ClusterTrustBundles and PodCertificateRequests.
