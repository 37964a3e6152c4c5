# This site tries each new chart before the base moves to it.
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: podinfo
  namespace: default
spec:
  version: 6.9.0
