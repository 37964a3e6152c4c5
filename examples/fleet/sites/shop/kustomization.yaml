resources:
  - ../../base
  - podinfo.yaml
configMapGenerator:
  - name: site
    namespace: default
    behavior: merge
    literals: [name=shop]
