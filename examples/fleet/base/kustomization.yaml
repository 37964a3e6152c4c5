resources:
  - podinfo.yaml
configMapGenerator:
  - name: site
    namespace: default
    literals: [name=unnamed]
generatorOptions:
  disableNameSuffixHash: true
