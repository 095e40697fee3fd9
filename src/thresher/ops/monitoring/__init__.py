"""What a long-running process tells its operators: /healthz, /metrics and JSON logs."""
