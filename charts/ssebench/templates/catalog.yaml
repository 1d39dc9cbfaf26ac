{{- if .Values.catalog.enabled }}
{{- $part := list . "catalog" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "ssebench.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "ssebench.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "ssebench.labels" $part | nindent 8 }}
    spec:
      {{- include "ssebench.pod" (list . 4000) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: catalog
          {{- include "ssebench.container" (list . "web") | nindent 10 }}
          command: [ssebench, catalog, serve, --host, 0.0.0.0, --port, "8080"]
          env:
            - name: SSEBENCH_REGISTRY
              value: {{ include "ssebench.runsRegistry" . | quote }}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {{ toJson .Values.catalog.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 64Mi}}
---
apiVersion: v1
kind: Service
metadata: {{- include "ssebench.metadata" $part | nindent 2 }}
spec:
  selector: {{- include "ssebench.selector" $part | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- end }}
