# One cluster: watch and nudge its Tokens, read its logs, and page if a repair fails.
loki:
  url: http://loki-gateway.monitoring
alerts:
  alertmanager:
    urls: [http://alertmanager-operated.monitoring:9093]
