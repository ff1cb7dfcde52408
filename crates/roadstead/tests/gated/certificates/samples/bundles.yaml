apiVersion: certificates.k8s.io/v1beta1
kind: ClusterTrustBundle
metadata: {name: roots}
spec:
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
---
apiVersion: certificates.k8s.io/v1beta1
kind: ClusterTrustBundle
metadata: {name: "example.com:roots:v1", labels: {live: "true"}}
spec:
  signerName: example.com/roots
  trustBundle: |
    Text between blocks is allowed.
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
    MIIBHjCBxKADAgECAgEBMAoGCCqGSM49BAMCMA4xDDAKBgNVBAMMA3R3bzAeFw0y
    NTAxMDEwMDAwMDBaFw0yNjAxMDEwMDAwMDBaMA4xDDAKBgNVBAMMA3R3bzBZMBMG
    ByqGSM49AgEGCCqGSM49AwEHA0IABIKar2e0JT9x1+x/DTTdYfy4AOiO1jkOlHfK
    9WQRlXHwm5zlFdCeWmM3jhMOQTwGKSgY3tIU+jhJQiV7iRg5F9ujEzARMA8GA1Ud
    EwEB/wQFMAMBAf8wCgYIKoZIzj0EAwIDSQAwRgIhAPzOMEH/x1fR67SKBsZMWu5r
    Ulsy9c+aHUYkJslkm/AvAiEAqjOfc95/tj9aG9v25yGbrFVV/jXV5GSBZp6LPhT7
    jzY=
    -----END CERTIFICATE-----
