name: brokers
seed: 1
repeats: 3
topology:
  kind: lan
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
  trunk: null
workload:
  kind: pubsub
  duration: 20s
  protocol:
    kind: mqtt
    broker:
      warm_up_messages: 20000
    version: 3.1.1
    transport: tcp
    auth: anonymous
    client: auto
    retain: false
    expiry: null
    topic_alias: false
    client_inflight: null
    publisher_queue: 0
    nagle: false
    keepalive: 60s
    session: clean
    reconnect: 1s
    autosave: null
  groups:
    meter:
      count: 50
      per_host: 50
      publish:
      - rate: 1/s
        payload: 64B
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
      ramp: 0ms
    backend:
      count: 2
      subscribe:
      - topic: fleet/+/reading
        share: null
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
  drain: 30s
sweep:
  workload.protocol.broker.kind:
  - mosquitto
  - nats
  - hivemq
  - artemis
  - rabbitmq
  workload.protocol.qos:
  - 0
  - 1
hypotheses:
- name: H1
  metric: delay_p50
  lower: mosquitto
  than: nats
  least_effect: 0.1ms
- name: H2
  metric: delay_p50
  lower: mosquitto
  than: hivemq
  least_effect: 0.1ms
- name: H3
  metric: delay_p50
  lower: mosquitto
  than: artemis
  least_effect: 0.1ms
- name: H4
  metric: delay_p50
  lower: mosquitto
  than: rabbitmq
  least_effect: 0.1ms
background: []
events: []
capture:
  enabled: true
  limit: 2000MB
limits: null
slowdown: 1
