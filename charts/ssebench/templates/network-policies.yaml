{{- /* Each run brings a policy of its own. None of these selects a run's pod, so none widens it. */ -}}
{{- if .Values.networkPolicy.enabled }}
{{- $webui := dict "podSelector" (dict "matchLabels" (include "ssebench.selector" (list . "webui") | fromYaml)) }}
{{- $clients := prepend .Values.networkPolicy.clients $webui }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "ssebench.metadata" (list . "litellm") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "ssebench.selector" (list . "litellm") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4000}]
      from:
        {{- toYaml $clients | nindent 8 }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ include "ssebench.runsNamespace" . | quote }}}
          podSelector:
            matchLabels: {app.kubernetes.io/name: ssebench-run}
{{- if .Values.postgres.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "ssebench.metadata" (list . "postgres") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "ssebench.selector" (list . "postgres") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 5432}]
      from:
        - podSelector:
            matchLabels: {{- include "ssebench.selector" (list . "litellm") | nindent 14 }}
{{- end }}
{{- if .Values.catalog.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "ssebench.metadata" (list . "catalog") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "ssebench.selector" (list . "catalog") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8080}]
      from: {{- toYaml $clients | nindent 8 }}
{{- end }}
{{- if .Values.webui.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "ssebench.metadata" (list . "webui") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "ssebench.selector" (list . "webui") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 3001}]
      {{- with .Values.networkPolicy.webuiFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
