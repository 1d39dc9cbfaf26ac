{{- if .Values.postgres.enabled }}
{{- $part := list . "postgres" }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "ssebench.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "ssebench.fullname" . }}-postgres
  selector:
    matchLabels: {{- include "ssebench.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "ssebench.labels" $part | nindent 8 }}
    spec:
      {{- include "ssebench.pod" (list . 4001) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: postgres
          {{- include "ssebench.container" $part | nindent 10 }}
          env:
            - name: POSTGRES_USER
              value: {{ quote .Values.postgres.user }}
            - name: POSTGRES_PASSWORD
              {{- include "ssebench.secretRef" (list . "POSTGRES_PASSWORD") | nindent 14 }}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            tcpSocket: {port: postgres}
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {{ toJson .Values.postgres.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 64Mi}}
  {{- if not .Values.postgres.persistence.enabled }}
        - {name: data, emptyDir: {}}
  {{- else }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {{- include "ssebench.claim" .Values.postgres.persistence | nindent 8 }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "ssebench.metadata" $part | nindent 2 }}
spec:
  selector: {{- include "ssebench.selector" $part | nindent 4 }}
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
{{- end }}
