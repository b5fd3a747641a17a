# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a restart is not a death, and neither is a short blindness
    input_series:
      - { series: 'up{job="headwarden"}', values: 1 0 0 1 1 1 }
      - { series: 'headwarden_blind{cluster="ml"}', values: 0 1 1 1 1 0 }
    alert_rule_test:
      - { eval_time: 2m, alertname: HeadwardenDead }
      - { eval_time: 4m, alertname: HeadwardenBlind }

  - name: a dead daemon pages
    input_series:
      - { series: 'up{job="headwarden"}', values: 1 0 0 0 0 }
    alert_rule_test:
      - &dead
        eval_time: 4m
        alertname: HeadwardenDead
        exp_alerts:
          - exp_labels: { job: headwarden, severity: page }
            exp_annotations: { summary: "headwarden cannot be scraped, so the head node is unwatched or down." }

  - name: so does one that has dropped out of service discovery
    alert_rule_test: [*dead]

  - name: blindness and pages count only outside maintenance
    input_series:
      - { series: 'headwarden_blind{cluster="ml"}', values: 1x6 }
      - { series: 'headwarden_blind{cluster="other"}', values: 1x6 }
      - { series: 'headwarden_incidents_by_cause{cluster="ml",cause="slurm.auth",severity="page"}', values: 1x6 }
      - { series: 'headwarden_incidents_by_cause{cluster="ml",cause="storage.full",severity="ticket"}', values: 1x6 }
      - { series: 'headwarden_incidents_by_cause{cluster="other",cause="slurm.auth",severity="page"}', values: 1x6 }
      - { series: 'headwarden_maintenance{cluster="ml"}', values: 0x6 }
      - { series: 'headwarden_maintenance{cluster="other"}', values: 1x6 }
    alert_rule_test:
      - eval_time: 5m
        alertname: HeadwardenBlind
        exp_alerts:
          - exp_labels: { cluster: ml, severity: page }
            exp_annotations: { summary: "headwarden cannot see Slurm on ml, or cannot write its database." }
      - eval_time: 0m
        alertname: HeadwardenPage
        exp_alerts:
          - exp_labels: { cluster: ml, cause: slurm.auth, severity: page }
            exp_annotations: { summary: "slurm.auth on ml; see headwarden status." }

  - name: a channel counts only while something waits for it, and the breaker at once
    input_series:
      - { series: 'headwarden_delivery_failing{cluster="ml",channel="pager"}', values: 1x11 }
      - { series: 'headwarden_delivery_queued{cluster="ml",channel="pager"}', values: 2x11 }
      - { series: 'headwarden_delivery_failing{cluster="ml",channel="chat"}', values: 1x11 }
      - { series: 'headwarden_delivery_queued{cluster="ml",channel="chat"}', values: 0x11 }
      - { series: 'headwarden_breaker_tripped{cluster="ml"}', values: 1 }
    alert_rule_test:
      - eval_time: 10m
        alertname: HeadwardenCannotDeliver
        exp_alerts:
          - exp_labels: { cluster: ml, channel: pager, severity: page }
            exp_annotations: { summary: "Notices from ml are not reaching pager." }
      - eval_time: 0m
        alertname: HeadwardenBreakerTripped
        exp_alerts:
          - exp_labels: { cluster: ml, severity: ticket }
            exp_annotations: { summary: "Repairs on ml keep failing, and no longer start by themselves." }
