{{/* The settings of `ssebench` in the web UI's pod. An empty one counts as unset. */}}
{{- define "ssebench.settings" -}}
{{- $runs := .Values.runs -}}
SSEBENCH_BACKEND: kubernetes
SSEBENCH_PREBUILT: true
SSEBENCH_STORE: /var/cache/ssebench
SSEBENCH_REGISTRY: {{ include "ssebench.runsRegistry" . | quote }}
SSEBENCH_EGRESS: {{ $runs.egress }}
SSEBENCH_ALLOW_UNENFORCED_EGRESS: {{ $runs.allowUnenforcedEgress }}
SSEBENCH_K8S_NAMESPACE: {{ include "ssebench.runsNamespace" . | quote }}
SSEBENCH_K8S_PROXY_NAMESPACE: {{ quote .Release.Namespace }}
SSEBENCH_K8S_PROXY_URL: http://{{ .Values.litellm.serviceName }}.{{ .Release.Namespace }}.svc:4000
SSEBENCH_K8S_PROXY_SELECTOR: app.kubernetes.io/name=litellm,app.kubernetes.io/instance={{ .Release.Name }}
SSEBENCH_K8S_IMAGE_PULL_POLICY: {{ .Values.image.pullPolicy }}
SSEBENCH_K8S_IMAGE_PULL_SECRETS: {{ join "," .Values.image.pullSecrets | quote }}
SSEBENCH_K8S_RUNTIME_CLASS: {{ quote $runs.runtimeClassName }}
SSEBENCH_K8S_RESOURCES: {{ empty $runs.resources | ternary "" (toJson $runs.resources) | quote }}
SSEBENCH_K8S_TTL_SECONDS: {{ int $runs.ttlSecondsAfterFinished | quote }}
SSEBENCH_K8S_DEADLINE_SLACK: {{ int $runs.deadlineSlackSeconds | quote }}
SSEBENCH_WEBUI_HOST: 0.0.0.0
SSEBENCH_WEBUI_HOSTED: {{ .Values.webui.hosted }}
SSEBENCH_WEBUI_TERMINAL: {{ .Values.webui.terminal }}
{{- $origins := .Values.webui.corsOrigins }}
{{- if .Values.ingress.enabled }}
{{- $origins = append $origins (printf "https://%s" .Values.ingress.host) }}
{{- end }}
SSEBENCH_WEBUI_CORS_ORIGINS: {{ join "," $origins | quote }}
{{- if .Values.catalog.enabled }}
SSEBENCH_CATALOG: http://{{ include "ssebench.fullname" . }}-catalog:8080
{{- end }}
{{- if .Values.litellm.providerKeySecrets }}
SSEBENCH_PROVIDER_KEYS_DIR: /etc/ssebench/keys
{{- end }}
{{- if .Values.image.pullSecrets }}
DOCKER_CONFIG: /etc/ssebench/docker
{{- end }}
{{- end -}}
