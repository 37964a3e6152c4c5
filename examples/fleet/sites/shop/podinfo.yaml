# This site has more visitors.
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: podinfo
  namespace: default
spec:
  values:
    replicaCount: 3
