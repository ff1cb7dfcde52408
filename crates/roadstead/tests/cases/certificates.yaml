# Chains that openssl makes, from the root down to the leaf. `holds` says on which side of a connection Go accepts the leaf.
#
# A certificate has a P-256 `key`, and is an authority or, at the end, for 127.0.0.1. `with` adds extensions or replaces those,
# `bare` leaves those out, and `options` go to `openssl x509`. The peer shows all but the root, or the places in `sent`; and the
# root is trusted, or the place in `trusted`. `worded: false` is for a refusal whose message is our own.

shapes:
  # Keys and signatures
  plain: {holds: &both [client, server], chain: [{}, {}]}
  ed25519: {holds: *both, chain: [{key: ED25519}, {key: ED25519}]}
  p384: {holds: *both, tls12: true, chain: [{key: P-384}, {key: P-384, options: -sha512}]}
  p521: {holds: *both, chain: [{key: P-521}, {key: P-521, options: -sha384}]}
  p256-with-sha512: {holds: *both, chain: [{}, {options: -sha512}]}
  rsa: {holds: *both, chain: [{key: RSA-2048}, {key: RSA-2048, options: -sha384}]}
  rsa-in-tls12: {holds: *both, tls12: true, chain: [{}, {key: RSA-2048}]}
  rsa-pss: {holds: *both, chain: [{key: RSA-2048}, {options: "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest"}]}
  rsa-pss-with-long-salt: {holds: [], chain: [{key: RSA-2048}, {options: "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:40"}]}
  rsa-1024-authority: {holds: *both, chain: [{key: RSA-1024}, {}]}
  rsa-512-authority: {holds: [], chain: [{key: RSA-512}, {}]}
  sha1-leaf: {holds: [], chain: [{key: RSA-2048}, {options: -sha1}]}
  sha1-root: {holds: *both, chain: [{key: RSA-2048, options: -sha1}, {}]}
  sha224: {holds: [], chain: [{}, {options: -sha224}]}

  # Dates
  expired-leaf: {holds: [], chain: [{}, &expired {options: -days -1}]}
  expired-intermediate: {holds: [], chain: [{}, *expired, {}]}
  expired-root: {holds: [], chain: [*expired, {}]}
  expired-and-pinned: {holds: [], chain: [*expired]}
  expired-above-the-trusted: {holds: *both, trusted: 1, chain: [*expired, {}, {}]}

  # Paths
  two-intermediates: {holds: *both, chain: [{}, {}, {}, {}]}
  out-of-order: {holds: *both, sent: [3, 0, 1, 2], chain: [{}, {}, {}, {}]}
  missing-intermediate: {holds: [], sent: [2], chain: [{}, {}, {}]}
  path-long-enough: {holds: *both, chain: [{with: ["basicConstraints=CA:TRUE,pathlen:1"]}, &last {with: ["basicConstraints=CA:TRUE,pathlen:0"]}, {}]}
  path-too-long: {holds: [], chain: [*last, {}, {}]}
  leaf-marked-as-authority: {holds: *both, chain: [{}, &authority {with: ["basicConstraints=critical,CA:TRUE"]}]}
  root-not-an-authority: {holds: [], chain: [&mere {with: ["basicConstraints=CA:FALSE"]}, {}]}
  root-unmarked: {holds: [], chain: [{bare: true, with: [keyUsage=keyCertSign]}, {}]}
  intermediate-not-an-authority: {holds: [], chain: [{}, *mere, {}]}
  self-signed: {holds: *both, chain: [{key: RSA-2048}]}
  self-signed-authority: {holds: *both, chain: [*authority]}
  self-signed-and-no-authority: {holds: *both, chain: [*mere]}
  pinned-leaf: {holds: *both, trusted: 1, chain: [{}, {}]}

  # Without extensions, older releases of openssl make version 1, and newer ones do not.
  bare-leaf: {holds: [client], chain: [{}, {}, {bare: true}]}
  bare-root: {chain: [{bare: true}, {}]}
  bare-intermediate: {chain: [{}, {bare: true}, {}]}
  bare-and-self-signed: {holds: [client], chain: [{bare: true}]}

  # Usages
  for-clients: {holds: [client], chain: [{}, &clients {with: [extendedKeyUsage=clientAuth]}]}
  for-servers: {holds: [server], chain: [{}, &servers {with: [extendedKeyUsage=serverAuth]}]}
  for-anything: {holds: *both, chain: [{}, {with: [extendedKeyUsage=anyExtendedKeyUsage]}]}
  for-something-unknown: {holds: [], chain: [{}, {with: [extendedKeyUsage=1.2.3.4]}]}
  root-for-mail: {holds: [], chain: [{with: [extendedKeyUsage=emailProtection]}, {}]}
  intermediate-for-servers: {holds: [server], chain: [{}, *servers, {}]}
  pinned-for-clients: {holds: [client], chain: [*clients]}
  root-may-not-sign: {holds: [], chain: [{with: [keyUsage=digitalSignature]}, {}]}
  leaf-may-not-sign: {holds: *both, chain: [{}, {with: [keyUsage=keyAgreement]}]}

  # Extensions and fields
  unknown-extension: {holds: *both, chain: [{}, {with: ["1.2.3.4=DER:0500"]}]}
  critical-in-leaf: {holds: [], chain: [{}, &critical {with: ["1.2.3.4=critical,DER:0500"]}]}
  critical-in-root: {holds: [], chain: [*critical, {}]}
  negative-serial: {holds: [], worded: false, chain: [{}, {options: -set_serial -5}]}
  zero-serial: {holds: *both, chain: [{}, {options: -set_serial 0}]}
  garbled-usage: {holds: [], worded: false, chain: [{}, {with: ["extendedKeyUsage=DER:0500"]}]}
  several-groups: {holds: *both, chain: [{}, {subject: /O=b/O=a/CN=first/CN=last/1.3.6.1.4.1.57683.2=7}]}
  no-common-name: {holds: [server], chain: [{}, {subject: /O=qa}]}

  # Hosts
  by-name: {holds: *both, host: localhost, chain: [{}, &named {with: ["subjectAltName=DNS:other.example,DNS:LocalHost"]}]}
  name-for-address: {holds: [client], chain: [{}, *named]}
  address-for-name: {holds: [client], host: localhost, chain: [{}, {}]}
  other-address: {holds: [client], chain: [{}, {with: ["subjectAltName=IP:192.0.2.1,IP:2001:db8::1"]}]}
  other-name: {holds: [client], host: localhost, chain: [{}, {with: ["subjectAltName=DNS:*.localhost,DNS:*"]}]}
  common-name-only: {holds: [client], host: localhost, chain: [{}, {bare: true, subject: /CN=localhost}]}

  # Name constraints
  address-permitted: {holds: *both, chain: [{with: ["nameConstraints=critical,permitted;IP:127.0.0.0/255.0.0.0"]}, {}]}
  address-not-permitted: {holds: [], chain: [{with: ["nameConstraints=permitted;IP:10.0.0.0/255.0.0.0"]}, {}]}
  address-excluded: {holds: [], chain: [{}, {with: ["nameConstraints=excluded;IP:127.0.0.0/255.0.0.0"]}, {}]}
  only-names-constrained: {holds: *both, chain: [&example {with: ["nameConstraints=permitted;DNS:example.com"]}, {}]}
  name-permitted: {holds: *both, chain: [*example, {with: ["subjectAltName=IP:127.0.0.1,DNS:a.Example.com,DNS:example.com"]}]}
  name-not-permitted: {holds: [], chain: [*example, {}, {with: ["subjectAltName=IP:127.0.0.1,DNS:badexample.com"]}]}
  intermediate-not-permitted: {holds: [], chain: [*example, {with: ["subjectAltName=DNS:other.example"]}, {}]}
  name-not-below: {holds: [], chain: [{with: ["nameConstraints=permitted;DNS:.example.com"]}, {with: ["subjectAltName=IP:127.0.0.1,DNS:example.com"]}]}
  wildcard-over-excluded: {holds: [], chain: [{with: ["nameConstraints=excluded;DNS:a.example.com"]}, {with: ["subjectAltName=IP:127.0.0.1,DNS:*.example.com"]}]}
  constrained-and-bare: {holds: [client], chain: [*example, {bare: true}]}
  mailbox-permitted: {holds: *both, chain: [&mail {with: ["nameConstraints=permitted;email:example.com"]}, {with: ["subjectAltName=IP:127.0.0.1,email:a@example.com"]}]}
  mailbox-not-permitted: {holds: [], chain: [*mail, {with: ["subjectAltName=IP:127.0.0.1,email:a@other.example"]}]}
  uri-permitted: {holds: *both, chain: [&uri {with: ["nameConstraints=permitted;URI:example.com"]}, {with: ["subjectAltName=IP:127.0.0.1,URI:spiffe://example.com/a"]}]}
  uri-not-permitted: {holds: [], chain: [*uri, {with: ["subjectAltName=IP:127.0.0.1,URI:spiffe://other.example/a"]}]}
  directory-constrained: {holds: [], chain: [{with: ["nameConstraints=critical,permitted;dirName:name", "[name]", O=qa]}, {}]}

  # Policies
  policy-kept:
    holds: *both
    chain: [{}, &demanding {with: ["policyConstraints=critical,requireExplicitPolicy:0", certificatePolicies=1.2.3]}, &policy {with: [certificatePolicies=1.2.3]}]
  policy-absent: {holds: [], chain: [{}, *demanding, {}]}
  policy-other: {holds: [], chain: [{}, *demanding, &other {with: [certificatePolicies=1.2.4]}]}
  policy-any: {holds: *both, chain: [{}, *demanding, &any {with: [certificatePolicies=2.5.29.32.0]}, *policy]}
  policy-any-inhibited:
    holds: []
    chain: [{}, {with: ["policyConstraints=requireExplicitPolicy:0", certificatePolicies=1.2.3, inhibitAnyPolicy=0]}, *any]
  policy-mapped: {holds: *both, chain: [{}, *demanding, &mapping {with: [certificatePolicies=1.2.3, "policyMappings=1.2.3:1.2.4"]}, *other]}
  policy-mapped-away: {holds: [], chain: [{}, *demanding, *mapping, *policy]}
  policy-required-later: {holds: *both, chain: [{}, &later {with: ["policyConstraints=requireExplicitPolicy:2"]}, {}]}
  policy-required-by-now: {holds: [], chain: [{}, *later, {}, {}]}
