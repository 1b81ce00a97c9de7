global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # One job for each network, with all of its workers. The alerts look for names that start with stream-imputer.
  - job_name: stream-imputer
    static_configs:
      - targets: ["daemon:9464"]
