name: causes
seed: 1
repeats: 5
topology:
  kind: lan
  access:
    rate: 100Mbit
    profile: null
    queue: 1000
    delay: 0ms
    jitter: 0ms
    reorder: false
    loss: 0%
    trace: null
    down: null
    up: null
  trunk:
    rate: 10Mbit
    delay: 5ms
    queue: 50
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
workload:
  kind: sensor
  subscribers: 10
  messages: 500
  rate: 50/s
  deadline: 100ms
  drain: 5s
  sensors: 1
  subscribers_per_host: 1
  payload: 64B
  readings: null
  warm_up: 120s
background:
- rate: 100%
  size: imix
  arrivals: poisson
sweep:
  background.rate:
  - 80%
  - 90%
  - 100%
  - 110%
  - 120%
  protocol:
    tcp:
      workload.protocol:
        kind: zenoh
        transport: tcp
        router: false
        congestion_control: drop
        priority: data
        express: false
        lease: 10s
        retry: 200ms
      topology.kind: lan
      topology.trunk.profile: null
      topology.trunk.rate: 10Mbit
      topology.trunk.queue: 50
      topology.trunk.delay: 5ms
      topology.trunk.jitter: 0ms
      topology.trunk.reorder: false
      topology.trunk.loss: 0%
      topology.trunk.trace: null
      topology.trunk.down: null
      topology.trunk.up: null
    tcp-broker:
      workload.protocol:
        kind: zenoh
        transport: tcp
        router: true
        congestion_control: drop
        priority: data
        express: false
        lease: 10s
        retry: 200ms
      topology.kind: lan
      topology.trunk.profile: null
      topology.trunk.rate: 10Mbit
      topology.trunk.queue: 50
      topology.trunk.delay: 5ms
      topology.trunk.jitter: 0ms
      topology.trunk.reorder: false
      topology.trunk.loss: 0%
      topology.trunk.trace: null
      topology.trunk.down: null
      topology.trunk.up: null
    tcp-far-broker:
      workload.protocol:
        kind: zenoh
        transport: tcp
        router: true
        congestion_control: drop
        priority: data
        express: false
        lease: 10s
        retry: 200ms
      topology:
        kind: cloud
        broker_site: second
        access:
          rate: 100Mbit
          profile: null
          queue: 1000
          delay: 0ms
          jitter: 0ms
          reorder: false
          loss: 0%
          trace: null
          down: null
          up: null
        wan:
          rate: 10Mbit
          delay: 5ms
          queue: 50
          profile: null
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
    udp:
      workload.protocol:
        kind: zenoh
        transport: udp
        router: false
        congestion_control: drop
        priority: data
        express: false
        lease: 10s
        retry: 200ms
      topology.kind: lan
      topology.trunk.profile: null
      topology.trunk.rate: 10Mbit
      topology.trunk.queue: 50
      topology.trunk.delay: 5ms
      topology.trunk.jitter: 0ms
      topology.trunk.reorder: false
      topology.trunk.loss: 0%
      topology.trunk.trace: null
      topology.trunk.down: null
      topology.trunk.up: null
    udp-broker:
      workload.protocol:
        kind: zenoh
        transport: udp
        router: true
        congestion_control: drop
        priority: data
        express: false
        lease: 10s
        retry: 200ms
      topology.kind: lan
      topology.trunk.profile: null
      topology.trunk.rate: 10Mbit
      topology.trunk.queue: 50
      topology.trunk.delay: 5ms
      topology.trunk.jitter: 0ms
      topology.trunk.reorder: false
      topology.trunk.loss: 0%
      topology.trunk.trace: null
      topology.trunk.down: null
      topology.trunk.up: null
    best-effort:
      workload.protocol:
        kind: dds
        reliability: best_effort
        vendor: rti
        defaults: pubsublab
        xml: null
        profile: null
        history: all
        durability: volatile
        lease: 100s
        heartbeat: 100ms
        nack_delay: 10ms
        max_blocking: 100ms
        delivery: unicast
        discovery: publisher
        socket_buffer: 200kB
      topology.kind: lan
      topology.trunk.profile: null
      topology.trunk.rate: 10Mbit
      topology.trunk.queue: 50
      topology.trunk.delay: 5ms
      topology.trunk.jitter: 0ms
      topology.trunk.reorder: false
      topology.trunk.loss: 0%
      topology.trunk.trace: null
      topology.trunk.down: null
      topology.trunk.up: null
    reliable:
      workload.protocol:
        kind: dds
        reliability: reliable
        vendor: rti
        defaults: pubsublab
        xml: null
        profile: null
        history: all
        durability: volatile
        lease: 100s
        heartbeat: 100ms
        nack_delay: 10ms
        max_blocking: 100ms
        delivery: unicast
        discovery: publisher
        socket_buffer: 200kB
      topology.kind: lan
      topology.trunk.profile: null
      topology.trunk.rate: 10Mbit
      topology.trunk.queue: 50
      topology.trunk.delay: 5ms
      topology.trunk.jitter: 0ms
      topology.trunk.reorder: false
      topology.trunk.loss: 0%
      topology.trunk.trace: null
      topology.trunk.down: null
      topology.trunk.up: null
    reliable-fast:
      workload.protocol:
        kind: dds
        reliability: reliable
        heartbeat: 20ms
        vendor: rti
        defaults: pubsublab
        xml: null
        profile: null
        history: all
        durability: volatile
        lease: 100s
        nack_delay: 10ms
        max_blocking: 100ms
        delivery: unicast
        discovery: publisher
        socket_buffer: 200kB
      topology.kind: lan
      topology.trunk.profile: null
      topology.trunk.rate: 10Mbit
      topology.trunk.queue: 50
      topology.trunk.delay: 5ms
      topology.trunk.jitter: 0ms
      topology.trunk.reorder: false
      topology.trunk.loss: 0%
      topology.trunk.trace: null
      topology.trunk.down: null
      topology.trunk.up: null
    best-effort-multicast:
      workload.protocol:
        kind: dds
        reliability: best_effort
        delivery: multicast
        vendor: rti
        defaults: pubsublab
        xml: null
        profile: null
        history: all
        durability: volatile
        lease: 100s
        heartbeat: 100ms
        nack_delay: 10ms
        max_blocking: 100ms
        discovery: publisher
        socket_buffer: 200kB
      topology.kind: lan
      topology.trunk.profile: null
      topology.trunk.rate: 10Mbit
      topology.trunk.queue: 50
      topology.trunk.delay: 5ms
      topology.trunk.jitter: 0ms
      topology.trunk.reorder: false
      topology.trunk.loss: 0%
      topology.trunk.trace: null
      topology.trunk.down: null
      topology.trunk.up: null
    reliable-multicast:
      workload.protocol:
        kind: dds
        reliability: reliable
        delivery: multicast
        vendor: rti
        defaults: pubsublab
        xml: null
        profile: null
        history: all
        durability: volatile
        lease: 100s
        heartbeat: 100ms
        nack_delay: 10ms
        max_blocking: 100ms
        discovery: publisher
        socket_buffer: 200kB
      topology.kind: lan
      topology.trunk.profile: null
      topology.trunk.rate: 10Mbit
      topology.trunk.queue: 50
      topology.trunk.delay: 5ms
      topology.trunk.jitter: 0ms
      topology.trunk.reorder: false
      topology.trunk.loss: 0%
      topology.trunk.trace: null
      topology.trunk.down: null
      topology.trunk.up: null
    mqtt:
      workload.protocol:
        kind: mqtt
        qos: 1
        broker: mosquitto
        version: 3.1.1
        transport: tcp
        auth: anonymous
        client: auto
        retain: false
        expiry: null
        topic_alias: false
        max_inflight: 20
        client_inflight: null
        max_queued: 1000
        publisher_queue: 0
        nagle: false
        keepalive: 60s
        session: clean
        reconnect: 1s
        autosave: null
      topology.kind: lan
      topology.trunk.profile: null
      topology.trunk.rate: 10Mbit
      topology.trunk.queue: 50
      topology.trunk.delay: 5ms
      topology.trunk.jitter: 0ms
      topology.trunk.reorder: false
      topology.trunk.loss: 0%
      topology.trunk.trace: null
      topology.trunk.down: null
      topology.trunk.up: null
hypotheses:
- name: B1
  metric: on_time_rate
  higher: tcp
  than: tcp-broker
  least_effect: 5%
- name: B2
  metric: on_time_rate
  higher: udp
  than: udp-broker
  least_effect: 5%
- name: B3
  metric: delay_p50
  lower: udp
  than: udp-broker
  least_effect: 1ms
- name: B4
  metric: on_time_rate
  higher: tcp-far-broker
  than: tcp
  least_effect: 5%
- name: T1
  metric: on_time_rate
  higher: tcp
  than: udp
  least_effect: 5%
- name: T2
  metric: on_time_rate
  higher: tcp
  than: reliable
  least_effect: 5%
- name: R1
  metric: on_time_rate
  higher: reliable
  than: best-effort
  least_effect: 5%
- name: R2
  metric: on_time_rate
  higher: reliable-fast
  than: best-effort
  least_effect: 5%
- name: M1
  metric: on_time_rate
  higher: best-effort-multicast
  than: best-effort
  least_effect: 5%
- name: M2
  metric: on_time_rate
  higher: reliable-multicast
  than: reliable
  least_effect: 5%
- name: L1
  metric: on_time_rate
  higher: udp
  than: best-effort
  least_effect: 5%
- name: L2
  metric: on_time_rate
  higher: tcp-broker
  than: mqtt
  least_effect: 5%
events: []
capture:
  enabled: true
  limit: 2000MB
limits: null
slowdown: 1
