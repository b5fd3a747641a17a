# Prometheus rules for a scrape job called "headwarden". alerts.test.yml tests them.
groups:
  - name: headwarden
    rules:
      - alert: HeadwardenDead
        expr: up{job="headwarden"} == 0 or absent(up{job="headwarden"})
        for: 3m
        labels: { severity: page }
        annotations:
          summary: headwarden cannot be scraped, so the head node is unwatched or down.

      - alert: HeadwardenBlind
        expr: headwarden_blind == 1 unless on (cluster) headwarden_maintenance == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: headwarden cannot see Slurm on {{ $labels.cluster }}, or cannot write its database.

      # The daemon has waited out its own hold-down. Drop this rule if it pages by itself.
      - alert: HeadwardenPage
        expr: headwarden_incidents_by_cause{severity="page"} > 0 unless on (cluster) headwarden_maintenance == 1
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.cause }} on {{ $labels.cluster }}; see headwarden status."

      - alert: HeadwardenCannotDeliver
        expr: headwarden_delivery_failing == 1 and headwarden_delivery_queued > 0
        for: 10m
        labels: { severity: page }
        annotations:
          summary: Notices from {{ $labels.cluster }} are not reaching {{ $labels.channel }}.

      - alert: HeadwardenBreakerTripped
        expr: headwarden_breaker_tripped == 1
        labels: { severity: ticket }
        annotations:
          summary: Repairs on {{ $labels.cluster }} keep failing, and no longer start by themselves.
