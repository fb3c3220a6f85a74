{{- define "unitscale.name" -}}
{{- if contains .Chart.Name .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-{{ .Chart.Name }}{{ end }}
{{- end }}

{{- define "unitscale.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "unitscale.metadata" -}}
name: {{ include "unitscale.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "unitscale.labels" . | nindent 2 }}
{{- end }}

{{/* Binds `rules` to the controller in each of `namespaces`, or cluster-wide if there are none. */}}
{{- define "unitscale.grant" -}}
{{- range $namespace := .namespaces | default (list "") }}
{{- $kind := $namespace | empty | ternary "ClusterRole" "Role" }}
{{- range $object := list $kind (print $kind "Binding") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $object }}
metadata:
  name: {{ include "unitscale.name" $.root }}{{ $.suffix }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "unitscale.labels" $.root | nindent 4 }}
{{- if eq $object $kind }}
rules:
  {{- include $.rules $.root | trim | nindent 2 }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ include "unitscale.name" $.root }}{{ $.suffix }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "unitscale.name" $.root }}, namespace: {{ quote $.root.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
