{{- if not .Values.auth.existingSecret }}
{{- $old := (lookup "v1" "Secret" .Release.Namespace (include "ssebench.authSecret" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "ssebench.metadata" (list . "auth") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
type: Opaque
data:
  {{- range list "LITELLM_MASTER_KEY" "POSTGRES_PASSWORD" "SSEBENCH_WEBUI_TOKEN" }}
  {{ . }}: {{ get $old . | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
