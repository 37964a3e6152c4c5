apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
resolvConf: ""
# Rancher gives these to a server that is not a worker.
registerWithTaints:
  - {key: node-role.kubernetes.io/etcd, effect: NoExecute}
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
