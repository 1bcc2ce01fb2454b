{{/* `helm upgrade --reuse-values` from a chart without `upgrade` leaves it out, hence the parentheses. */}}

{{- define "hookhaul.upgradeDeadline" -}}
{{ (.Values.upgrade).deadlineSeconds | default 3600 | int }}
{{- end }}

{{- define "hookhaul.format" -}}
{{ index .Chart.Annotations "hookhaul/database-format" }}
{{- end }}

{{/* Not empty if this release's upgrade is to be finished. */}}
{{- define "hookhaul.finishes" -}}
{{- $asked := (.Values.upgrade).finishFormat | int }}
{{- $format := include "hookhaul.format" . | int }}
{{- if gt $asked $format }}
{{- /* It would lie in wait, and finish a later upgrade at once. */}}
{{- fail (printf "upgrade.finishFormat is %d, but this release's format is %d" $asked $format) }}
{{- else if eq $asked $format -}}
true
{{- end }}
{{- end }}
