# Stands for a CNI: it runs on the node's own network, and gives the runtime a network for all other pods.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cni, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: cni}
  template:
    metadata:
      labels: {app: cni}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
        - name: cni
          image: localhost/busybox:1
          command: [busybox, sh, -c, 'echo "$NETWORK" >/net.d/pods.conflist && busybox sleep inf']
          env:
            - name: NETWORK
              value: |
                {"cniVersion": "1.0.0", "name": "pods", "plugins": [{
                  "type": "bridge", "isDefaultGateway": true, "ipMasq": true,
                  "ipam": {"type": "host-local", "subnet": "10.42.0.0/24"}
                }]}
          volumeMounts: [{name: config, mountPath: /net.d}]
      volumes:
        - name: config
          hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}
