sites:
  Nord:
    region: Scotland
    pue: 1.15
  'no':
    region: ''
    pue: 1.2
  北京:
    region: ''
    pue: 1.4
carbon_sources:
  Nord:
    kind: watttime
    basis: marginal
    region: UK
    username: lab
    secret: ${NORD_KEY}
  北京:
    kind: fixed
    basis: direct
    fixed_grams_per_kwh: 550.5
groups:
  audio:
    weight: 3
    gpu_quota: 8
    monthly_gpu_hours: 0
clusters:
  east:
    site: Nord
    context: east
    node_grace_s: 60
pools:
  Lab 1:
    site: 北京
    backend: agent
    gpu_sharing: true
    enforcement: stop
    exempt_accounts: [backup, '007']
    longest_reservation_hours: 72
    gpus_per_person: 2
    groups: [audio, default]
  1e3:
    site: 'no'
    status: closed
  batch:
    site: Nord
    backend: slurm
  pods:
    site: Nord
cluster_pools:
  pods:
    cluster: east
    node_selector: {zone: a, gpu: 'true'}
    open_taints: [dedicated=lab]
    pod_template: |
      metadata:
        labels: {team: lab}
policies:
  pods:
    Research: {label: use=research, taint: use=research, effect: NoExecute}
approvers:
  approver: {pools: [pods, lab-1]}
prices:
  Lab 1:
    any:
      2029-01-01: {per_gpu_hour: 0.1, currency: cny}
    A100:
      2029-01-01: {per_gpu_hour: 12}
      2030-06-01: {per_gpu_hour: 10.1234}
webhooks:
  chat:
    format: feishu
    url: ${CHAT_URL}
    topics: [tasks, alerts]
    pool: pods
board_power:
  Prototype: {watts: 500}
queue:
  max_starting: 20
  half_life_h: 100.5
carbon:
  advise_only: yes
  min_gain_pct: 7
