global:
  scrape_interval: 5s

scrape_configs:
  - job_name: neverreal
    static_configs:
      - targets: ["service:8000"]
