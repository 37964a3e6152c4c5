# This site pulls images from a registry on board.
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata:
  name: podinfo
  namespace: default
spec:
  values:
    image:
      repository: registry.ship.example/stefanprodan/podinfo
