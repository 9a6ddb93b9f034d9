# Prometheus rules for `vramtrace metrics`. Name this file under rule_files.
groups:
  - name: vramtrace
    rules:
      - alert: GpuMemoryFullWithinAnHour
        expr: vramtrace_time_until_full_seconds < 3600 and vramtrace_running == 1
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: "A job on {{ $labels.host }} will fill its GPU in {{ $value | humanizeDuration }}"
          description: "For the line and the fix: vramtrace report {{ $labels.trace }}"
