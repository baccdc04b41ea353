name: capacity
seed: 1
repeats: 1
topology:
  kind: cloud
  broker_site: second
  wan:
    rate: 1Mbit
    delay: 20ms
    profile: null
    queue: 1000
    jitter: 0ms
    reorder: false
    loss: 0%
    trace: null
    down: null
    up: null
  access:
    profile: null
    rate: 1Gbit
    queue: 1000
    delay: 0ms
    jitter: 0ms
    reorder: false
    loss: 0%
    trace: null
    down: null
    up: null
  backend: auto
  congestion_control: cubic
  senders_wait: true
  mtu: 1.5kB
  sysctls:
    ipfrag_high_thresh: null
    ipfrag_time: null
    ipfrag_max_dist: null
    tcp_rmem: null
    tcp_wmem: null
    tcp_notsent_lowat: null
    tcp_keepalive_time: null
    tcp_keepalive_intvl: null
    tcp_keepalive_probes: null
    tcp_retries2: null
    tcp_syn_retries: null
    tcp_slow_start_after_idle: null
    tcp_autocorking: null
    tcp_sack: null
    tcp_max_syn_backlog: null
    somaxconn: null
  loss_from: measure
  background_from: measure
  regions: null
workload:
  kind: pubsub
  duration: 10s
  drain: 3s
  protocol:
    kind: mqtt
    max_inflight: 1000
    broker: mosquitto
    version: 3.1.1
    transport: tcp
    auth: anonymous
    client: auto
    retain: false
    expiry: null
    topic_alias: false
    client_inflight: null
    max_queued: 1000
    publisher_queue: 0
    nagle: false
    keepalive: 60s
    session: clean
    reconnect: 1s
    autosave: null
  groups:
    device:
      per_host: 500
      ramp: 2s
      publish:
      - rate: 5/s
        payload: 200B
        arrivals: periodic
        burst: null
        topic: fleet/{n}/reading
        name: reading
        deadline: null
      link: null
      side: null
      broker: null
      subscribe: []
      request: []
      will: null
      join: null
    backend:
      subscribe:
      - topic: fleet/+/reading
        share: null
      count: 1
      per_host: 1
      link: null
      side: null
      broker: null
      publish: []
      request: []
      will: null
      join: null
      ramp: 0ms
  brokers: null
  warm_up: 120s
limits:
  drop_rate: 0.1%
  delay_p99: 200ms
search:
  vary: workload.groups.device.count
  from: 1
  to: 1000
  within: 5%
sweep:
  qos:
    qos0:
      workload.protocol.qos: 0
    qos1:
      workload.protocol.qos: 1
    qos2:
      workload.protocol.qos: 2
background: []
events: []
capture:
  enabled: true
  limit: 2000MB
slowdown: 1
