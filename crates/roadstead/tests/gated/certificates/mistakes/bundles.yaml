object:
  apiVersion: certificates.k8s.io/v1beta1
  kind: ClusterTrustBundle
  metadata: {name: "example.com:roots:a"}
  spec:
    signerName: example.com/roots
    trustBundle: |
      -----BEGIN CERTIFICATE-----
      MIIBHTCBxKADAgECAgEBMAoGCCqGSM49BAMCMA4xDDAKBgNVBAMMA29uZTAeFw0y
      NTAxMDEwMDAwMDBaFw0yNjAxMDEwMDAwMDBaMA4xDDAKBgNVBAMMA29uZTBZMBMG
      ByqGSM49AgEGCCqGSM49AwEHA0IABDQLxSfPExxS58EmX4uRYwhDF+6ZflycVJeu
      XBfqXv6z2ZlwqR9rIfe3R1H4JHHHE9oyNoVi2wtDbICHE13ByayjEzARMA8GA1Ud
      EwEB/wQFMAMBAf8wCgYIKoZIzj0EAwIDSAAwRQIgHQxxeirKw+jpXw9Eo5LpLXoK
      4tUQVDNw+5kCPc/nbpQCIQDvyhSercfXSrGxg30i81O1FfbkWQKCGvp9Um/gxwSk
      9g==
      -----END CERTIFICATE-----
create:
- metadata.name: roots
- metadata.name: "example.com:roots:"
- metadata.name: "example.com:roots:a:b"
- metadata.name: "example.com:roots:<a*254>"
- {metadata.name: null, metadata.generateName: "example.com:roots:a-"}
- spec.signerName: null
- {spec.signerName: example, metadata.name: "example:a"}
- {spec.signerName: kubernetes.io/legacy-unknown, metadata.name: "kubernetes.io:legacy-unknown:a"}
- spec.trustBundle: null
- spec.trustBundle: <x*1048577>
- spec.trustBundle: "-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----\n"
- spec.trustBundle: "-----BEGIN CERTIFICATE-----\nYWJj\n-----END CERTIFICATE-----\n"
- spec.trustBundle: "-----BEGIN CERTIFICATE-----\nA: b\n\nYWJj\n-----END CERTIFICATE-----\n"
- spec.trustBundle: "-----BEGIN KEY-----\nYWJj\n-----END KEY-----\n"
# Blocks that Go passes over.
- spec.trustBundle: " -----BEGIN KEY-----\nYWJj\n-----END KEY-----\n"
- spec.trustBundle: "-----BEGIN KEY-----\nY!\n-----END KEY-----\n"
- spec.trustBundle: "-----BEGIN KEY-----\n-----END OTHER-----\n"
# No authority.
- spec.trustBundle: |
    -----BEGIN CERTIFICATE-----
    MIIBHDCBw6ADAgECAgEBMAoGCCqGSM49BAMCMA8xDTALBgNVBAMMBGxlYWYwHhcN
    MjUwMTAxMDAwMDAwWhcNMjYwMTAxMDAwMDAwWjAPMQ0wCwYDVQQDDARsZWFmMFkw
    EwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEM6WSo3YnA9aYF+++JCEQrbOQOHbi97dr
    cwuE7Nzl7Hlp2L6RvFmjYOBMu9X/zQgaRHVD0fcZTsb1dRRrC2xR8KMQMA4wDAYD
    VR0TAQH/BAIwADAKBggqhkjOPQQDAgNIADBFAiEAmHkTz6emQnj5mmEB0DrbCy4J
    TLGE3aiWiRuM5JcG3LgCIAixl3N+zjhEXWw+wyDfs0ZQg4sRHRkS6KlkJteUr0MC
    -----END CERTIFICATE-----
# The same one twice, after a block that never ends.
- spec.trustBundle: |
    -----BEGIN CERTIFICATE-----
    -----BEGIN CERTIFICATE-----
    MIIBHTCBxKADAgECAgEBMAoGCCqGSM49BAMCMA4xDDAKBgNVBAMMA29uZTAeFw0y
    NTAxMDEwMDAwMDBaFw0yNjAxMDEwMDAwMDBaMA4xDDAKBgNVBAMMA29uZTBZMBMG
    ByqGSM49AgEGCCqGSM49AwEHA0IABDQLxSfPExxS58EmX4uRYwhDF+6ZflycVJeu
    XBfqXv6z2ZlwqR9rIfe3R1H4JHHHE9oyNoVi2wtDbICHE13ByayjEzARMA8GA1Ud
    EwEB/wQFMAMBAf8wCgYIKoZIzj0EAwIDSAAwRQIgHQxxeirKw+jpXw9Eo5LpLXoK
    4tUQVDNw+5kCPc/nbpQCIQDvyhSercfXSrGxg30i81O1FfbkWQKCGvp9Um/gxwSk
    9g==
    -----END CERTIFICATE-----
    -----BEGIN CERTIFICATE-----
    MIIBHTCBxKADAgECAgEBMAoGCCqGSM49BAMCMA4xDDAKBgNVBAMMA29uZTAeFw0y
    NTAxMDEwMDAwMDBaFw0yNjAxMDEwMDAwMDBaMA4xDDAKBgNVBAMMA29uZTBZMBMG
    ByqGSM49AgEGCCqGSM49AwEHA0IABDQLxSfPExxS58EmX4uRYwhDF+6ZflycVJeu
    XBfqXv6z2ZlwqR9rIfe3R1H4JHHHE9oyNoVi2wtDbICHE13ByayjEzARMA8GA1Ud
    EwEB/wQFMAMBAf8wCgYIKoZIzj0EAwIDSAAwRQIgHQxxeirKw+jpXw9Eo5LpLXoK
    4tUQVDNw+5kCPc/nbpQCIQDvyhSercfXSrGxg30i81O1FfbkWQKCGvp9Um/gxwSk
    9g==
    -----END CERTIFICATE-----
# Line ends of Windows.
- spec.trustBundle: "-----BEGIN CERTIFICATE-----\r\nMIIBHTCBxKADAgECAgEBMAoGCCqGSM49BAMCMA4xDDAKBgNVBAMMA29uZTAeFw0y\r\nNTAxMDEwMDAwMDBaFw0yNjAxMDEwMDAwMDBaMA4xDDAKBgNVBAMMA29uZTBZMBMG\r\nByqGSM49AgEGCCqGSM49AwEHA0IABDQLxSfPExxS58EmX4uRYwhDF+6ZflycVJeu\r\nXBfqXv6z2ZlwqR9rIfe3R1H4JHHHE9oyNoVi2wtDbICHE13ByayjEzARMA8GA1Ud\r\nEwEB/wQFMAMBAf8wCgYIKoZIzj0EAwIDSAAwRQIgHQxxeirKw+jpXw9Eo5LpLXoK\r\n4tUQVDNw+5kCPc/nbpQCIQDvyhSercfXSrGxg30i81O1FfbkWQKCGvp9Um/gxwSk\r\n9g==\r\n-----END CERTIFICATE-----\r\n"
update:
- spec.signerName: example.com/other
- spec.signerName: null
- spec.trustBundle: text
- metadata.resourceVersion: null
