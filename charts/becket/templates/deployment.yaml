{{- $hostDirectories := include "becket.hostDirectories" . | fromJsonArray -}}
{{- $bootstrap := .Values.bootstrap -}}
{{- /* Each of these flags takes a folder, at which its Secret is mounted. */ -}}
{{- $secrets := dict -}}
{{- range $flag, $name := dict "source-auth" .Values.manifests.authSecret "verify-key" .Values.manifests.verifySecret "sops-key" .Values.sopsSecret "notify-file" .Values.notifySecret }}
{{- if $name }}{{ $_ := set $secrets $flag $name }}{{ end }}
{{- end -}}
{{- $tolerations := .Values.tolerations | default list -}}
{{- if $bootstrap.enabled }}
{{- range list "CriticalAddonsOnly" "node-role.kubernetes.io/control-plane" "node-role.kubernetes.io/etcd" "node.kubernetes.io/not-ready" "node.kubernetes.io/network-unavailable" "node.cloudprovider.kubernetes.io/uninitialized" "node.cilium.io/agent-not-ready" }}
{{- $tolerations = append $tolerations (dict "key" . "operator" "Exists") | uniq }}
{{- end }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "becket.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if $bootstrap.enabled }}
  # Two pods cannot have the node's port at once.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "becket.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "becket.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "becket.name" . }}
      {{- if $bootstrap.enabled }}
      hostNetwork: true
      dnsPolicy: Default
      {{- end }}
      {{- $affinity := .Values.affinity }}
      {{- if and $bootstrap.enabled (not $affinity) }}
      {{- $onServer := dict "key" "node-role.kubernetes.io/control-plane" "operator" "Exists" }}
      {{- $terms := dict "nodeSelectorTerms" (list (dict "matchExpressions" (list $onServer))) }}
      {{- $affinity = dict "nodeAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" $terms) }}
      {{- end }}
      {{- $optional := pick .Values "imagePullSecrets" "nodeSelector" "priorityClassName" }}
      {{- range $field, $value := dict "affinity" $affinity "securityContext" .Values.podSecurityContext "tolerations" $tolerations | merge $optional }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: becket
          image: {{ include "becket.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - {{ printf "--listen=%s:%d" .Values.listen.address (int .Values.listen.port) | quote }}
            - {{ printf "--own-release=%s/%s" .Release.Namespace .Release.Name | quote }}
            - --node-name=$(NODE_NAME)
            - --cache-dir=/var/cache/becket
            {{- range $flag, $value := dict "resync" .Values.resync "grace" .Values.grace "log-format" .Values.logFormat }}
            {{- if $value }}
            - --{{ $flag }}={{ $value }}
            {{- end }}
            {{- end }}
            {{- if .Values.prune }}
            - --prune
            {{- end }}
            {{- if .Values.takeOver }}
            - --take-over
            {{- end }}
            {{- range .Values.manifests.hostPaths }}
            - {{ printf "--manifests=%s" . | quote }}
            {{- end }}
            {{- range .Values.manifests.configMaps }}
            - {{ printf "--manifests=/manifests/%s" . | quote }}
            {{- end }}
            {{- range .Values.manifests.urls }}
            - {{ printf "--manifests=%s" . | quote }}
            {{- end }}
            {{- if and .Values.manifests.urls .Values.manifests.poll }}
            - --poll={{ .Values.manifests.poll }}
            {{- end }}
            {{- if .Values.manifests.plainHTTP }}
            - --plain-http
            {{- end }}
            {{- range $flag, $_ := $secrets }}
            - --{{ $flag }}=/secrets/{{ $flag }}
            {{- end }}
            {{- with .Values.site }}
            - {{ printf "--site=%s" . | quote }}
            {{- end }}
            {{- range $index, $source := .Values.clusterValues }}
            - {{ $source.url | default (printf "/cluster-values/%d/values.yaml" $index) | printf "--cluster-values=%s" | quote }}
            {{- end }}
            {{- range .Values.disable }}
            - {{ printf "--disable=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- if $bootstrap.enabled }}
            - name: KUBERNETES_SERVICE_HOST
              value: {{ quote $bootstrap.apiHost }}
            - name: KUBERNETES_SERVICE_PORT
              value: {{ int $bootstrap.apiPort | quote }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ int .Values.listen.port }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          {{- range $field, $value := pick .Values "resources" "securityContext" }}
          {{- dict $field $value | toYaml | nindent 10 }}
          {{- end }}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/becket}
            {{- range $index, $path := $hostDirectories }}
            - {name: host-{{ $index }}, mountPath: {{ quote $path }}, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- range $index, $name := .Values.manifests.configMaps }}
            - {name: manifests-{{ $index }}, mountPath: {{ printf "/manifests/%s" $name | quote }}, readOnly: true}
            {{- end }}
            {{- range $index, $source := .Values.clusterValues }}
            {{- if not $source.url }}
            - {name: values-{{ $index }}, mountPath: /cluster-values/{{ $index }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- range $flag, $_ := $secrets }}
            - {name: {{ $flag }}, mountPath: /secrets/{{ $flag }}, readOnly: true}
            {{- end }}
      volumes:
        - name: cache
          emptyDir: {{ if .Values.cacheSizeLimit }}{sizeLimit: {{ quote .Values.cacheSizeLimit }}}{{ else }}{}{{ end }}
        {{- range $index, $path := $hostDirectories }}
        - name: host-{{ $index }}
          hostPath: {path: {{ quote $path }}, type: Directory}
        {{- end }}
        {{- range $index, $name := .Values.manifests.configMaps }}
        - name: manifests-{{ $index }}
          # A missing one is an empty directory, which prunes nothing and keeps the charts repaired.
          configMap: {name: {{ quote $name }}, optional: true}
        {{- end }}
        {{- range $flag, $name := $secrets }}
        - name: {{ $flag }}
          # While it is missing, what needs it fails, and the rest is still repaired.
          secret: {secretName: {{ quote $name }}, optional: true}
        {{- end }}
        {{- range $index, $source := .Values.clusterValues }}
        {{- if not $source.url }}
        - name: values-{{ $index }}
          {{- if $source.secret }}
          secret:
            secretName: {{ quote $source.secret }}
          {{- else }}
          configMap:
            name: {{ quote $source.configMap }}
          {{- end }}
            items: [{key: {{ quote $source.key }}, path: values.yaml}]
        {{- end }}
        {{- end }}
