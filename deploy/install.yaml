# Generated from charts/becket by hack/generate. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: becket
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: becket
    app.kubernetes.io/instance: "becket"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "kube-system:becket"
  labels:
    app.kubernetes.io/name: becket
    app.kubernetes.io/instance: "becket"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "cluster-admin"
subjects:
  - kind: ServiceAccount
    name: becket
    namespace: "kube-system"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: becket
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: becket
    app.kubernetes.io/instance: "becket"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: becket
      app.kubernetes.io/instance: "becket"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: becket
        app.kubernetes.io/name: becket
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: becket
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: becket
          image: "localhost/becket:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - "--listen=[::]:9753"
            - --node-name=$(NODE_NAME)
            - --cache-dir=/var/cache/becket
            - --grace=10s
            - --log-format=text
            - --resync=2m
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: http
              containerPort: 9753
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: cache, mountPath: /var/cache/becket}
      volumes:
        - name: cache
          emptyDir: {sizeLimit: "1Gi"}
