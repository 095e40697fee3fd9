global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# The rules and the dashboard look for jobs whose names start with "thresher".
scrape_configs:
  - job_name: thresher-scheduler
    static_configs:
      - targets: ["scheduler:9464"]

  # Compose gives the name one address for each replica.
  - job_name: thresher-worker
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
        refresh_interval: 15s
