apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandboxed}
handler: sandbox
overhead:
  podFixed: {cpu: 250100u, memory: 64Mi, hugepages-2Mi: 4Mi, example.com/slot: "1"}
scheduling:
  nodeSelector: {example.com/sandbox: "true", beta.kubernetes.io/os: linux}
  tolerations:
  - {key: sandbox, operator: Equal, value: only, effect: NoExecute, tolerationSeconds: 30}
