{{- if .Values.webui.enabled }}
{{- $part := list . "webui" }}
{{- $name := printf "%s-webui" (include "ssebench.fullname" .) }}
{{- $models := .Values.litellm.config.model_list }}
{{- $settings := include "ssebench.settings" . | fromYaml }}
{{- range $setting, $value := .Values.webui.env }}
{{- $_ := set $settings $setting $value }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "ssebench.metadata" $part | nindent 2 }}
spec:
  # One writer for results/.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "ssebench.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "ssebench.labels" $part | nindent 8 }}
    spec:
      {{- include "ssebench.pod" (list . 4000) | nindent 6 }}
      serviceAccountName: {{ include "ssebench.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      # The pause process then reaps what commands started with `kubectl exec` leave behind.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 90
      containers:
        - name: webui
          {{- include "ssebench.container" (list . "web") | nindent 10 }}
          command: [ssebench, web, --port, "3001"]
          env:
            {{- range list "LITELLM_MASTER_KEY" "SSEBENCH_WEBUI_TOKEN" }}
            - name: {{ . }}
              {{- include "ssebench.secretRef" (list $ .) | nindent 14 }}
            {{- end }}
            {{- include "ssebench.env" $settings | indent 12 }}
          ports:
            - {name: http, containerPort: 3001}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 3
            timeoutSeconds: 10
            failureThreshold: 10
          resources: {{ toJson .Values.webui.resources }}
          volumeMounts:
            - {name: workspace, mountPath: /workspace}
            - {name: store, mountPath: /var/cache/ssebench}
            - {name: workspace, subPath: .queue, mountPath: /var/cache/ssebench/queue}
            - {name: tmp, mountPath: /tmp}
            {{- if $models }}
            - {name: models, mountPath: /workspace/models, readOnly: true}
            {{- end }}
            {{- if .Values.litellm.providerKeySecrets }}
            - {name: keys, mountPath: /etc/ssebench/keys, readOnly: true}
            {{- end }}
            {{- if .Values.image.pullSecrets }}
            - {name: docker, mountPath: /etc/ssebench/docker, readOnly: true}
            {{- end }}
      volumes:
        - name: workspace
          {{- if .Values.webui.persistence.enabled }}
          persistentVolumeClaim: {claimName: {{ $name }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - {name: store, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- if $models }}
        - {name: models, configMap: {name: {{ $name }}}}
        {{- end }}
        {{- with .Values.litellm.providerKeySecrets }}
        - name: keys
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- range . }}
              - secret: {name: {{ quote . }}}
              {{- end }}
        {{- end }}
        {{- with .Values.image.pullSecrets }}
        - name: docker
          secret:
            secretName: {{ first . | quote }}
            defaultMode: 288 # 0440
            items: [{key: .dockerconfigjson, path: config.json}]
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "ssebench.metadata" $part | nindent 2 }}
spec:
  type: {{ .Values.webui.service.type }}
  selector: {{- include "ssebench.selector" $part | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.webui.service.port }}, targetPort: http}
{{- if $models }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "ssebench.metadata" $part | nindent 2 }}
data:
  models.yaml: {{ toYaml $models | quote }}
{{- end }}
{{- if .Values.webui.persistence.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "ssebench.metadata" $part | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec: {{- include "ssebench.claim" .Values.webui.persistence | nindent 2 }}
{{- end }}
{{- end }}
