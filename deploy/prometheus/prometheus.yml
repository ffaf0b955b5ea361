global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Each replica by its own address: through the balancer, their counters would be mixed up.
  - job_name: postprior
    static_configs:
      - targets: ["replica-1:8025", "replica-2:8025"]
