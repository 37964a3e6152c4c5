{{- $name := .Release.Name -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ $name }}}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Mi}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  selector: {app: {{ $name }}}
  ports: [{name: http, port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      {{- include "journal.pod" (dict "name" $name "script" "echo pod $HOSTNAME finds $(busybox grep -cs pod journal) >>journal; busybox sleep inf") | nindent 6 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations: {helm.sh/hook: post-install}
spec:
  template:
    spec:
      restartPolicy: Never
      {{- include "journal.pod" (dict "name" $name "script" "echo hook >>journal") | nindent 6 }}
