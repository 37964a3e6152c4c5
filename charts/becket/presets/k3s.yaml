# Reads k3s's own manifests directory, which exists on servers only and which only root may read.
manifests:
  hostPaths: [/var/lib/rancher/k3s/server/manifests]
podSecurityContext:
  runAsNonRoot: false
  runAsUser: 0
  runAsGroup: 0
  # Under SELinux, an ordinary container may not read the server's files. Elsewhere this has no effect.
  seLinuxOptions: {type: spc_t}
nodeSelector:
  node-role.kubernetes.io/control-plane: "true"
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: node-role.kubernetes.io/etcd, operator: Exists}
  - {key: CriticalAddonsOnly, operator: Exists}
