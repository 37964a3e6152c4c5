image:
  # The name that hack/image gives its archive. Set your own after pushing the image to a registry.
  repository: localhost/becket
  # The default is the chart's appVersion.
  tag: ""
  # sha256:... It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One instance leads, and the others stand by.
replicas: 1

manifests:
  # ConfigMaps in the release's namespace, each a manifests directory with a file per key.
  configMaps: []
  # Directories of the node, mounted read-only at the same path.
  hostPaths: []
  # Other directories of the node that links lead into, such as /nix/store.
  linkTargets: []
  # Sources in git or OCI, such as git+https://HOST/REPO//PATH?ref=main or oci://HOST/NAME:TAG.
  urls: []
  poll: 1m
  # Speaks HTTP to the registries in `urls`.
  plainHTTP: false
  # A Secret in the release's namespace with the sources' credentials, under the keys that Flux reads.
  authSecret: ""
  # A Secret with public keys. A commit or an artifact must then be signed by one of them.
  verifySecret: ""

# A Secret with age keys, for the files that SOPS has encrypted.
sopsSecret: ""

# A Secret with the receivers of notifications, one URL to a line under any key.
notifySecret: ""
# This cluster's name in notifications. The default is the node's.
site: ""

# Values for .hbs files, weakest first. Each item is {configMap: NAME, key: KEY}, {secret: NAME, key: KEY} or {url: URL}.
clusterValues: []

# The flags of `becket run`.
resync: 2m
grace: 10s
prune: false
takeOver: false
disable: []
logFormat: text
extraArgs: []
# More variables, such as HTTPS_PROXY, as in a container's `env`.
env: []

# Starts before any CNI, kube-proxy or DNS: on the host's network, on a node that is not ready.
bootstrap:
  enabled: false
  # The API server as the node reaches it.
  apiHost: 127.0.0.1
  apiPort: 6443

# Probes and metrics. With bootstrap, this is a port of the node.
listen:
  # Every address, of IPv4 and IPv6.
  address: "[::]"
  port: 9753

rbac:
  # A chart may hold any object, so a narrower role limits what can be installed.
  clusterRole: cluster-admin

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    # All archives and renders share half of this, up to 512Mi, so that a runaway chart fails alone.
    memory: 1Gi
cacheSizeLimit: 1Gi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
