{{- /* Takes the release's name and a script, which runs in the claim. */ -}}
{{- define "journal.pod" -}}
terminationGracePeriodSeconds: 1
containers:
  - name: journal
    image: localhost/busybox:1
    workingDir: /data
    command: [busybox, sh, -ec, {{ quote .script }}]
    volumeMounts: [{name: data, mountPath: /data}]
volumes:
  - name: data
    persistentVolumeClaim: {claimName: {{ .name }}}
{{- end }}
