apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "unitscale.metadata" . | nindent 2 }}
{{- include "unitscale.grant" (dict "root" . "suffix" "" "rules" "unitscale.rules.core" "namespaces" .Values.namespaces) }}
{{- include "unitscale.grant" (dict "root" . "suffix" "-election" "rules" "unitscale.rules.election" "namespaces" (list .Release.Namespace)) }}
{{- $capacity := toString .Values.features.capacity }}
{{- if or (eq $capacity "true") (and (eq $capacity "auto") (not .Values.namespaces)) }}
{{- include "unitscale.grant" (dict "root" . "suffix" "-capacity" "rules" "unitscale.rules.capacity") }}
{{- end }}
