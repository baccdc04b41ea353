name: mqtt-vs-dds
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
  congestion_control: reno
  backend: auto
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
  messages: 1000
  rate: 200/s
  deadline: 100ms
  sensors: 1
  subscribers_per_host: 1
  payload: 64B
  readings: null
  warm_up: 120s
  drain: 30s
slowdown: 8
sweep:
  network:
    cloud:
      topology.kind: cloud
      topology.regions:
      - jakarta
      - singapore
      topology.wan:
        rate: 100Mbit
        profile: null
        queue: 1000
        delay: 9.6ms
        jitter: 0ms
        reorder: false
        loss: 0%
        trace: null
        down: null
        up: null
      background: []
      topology.broker_site: first
    lan-100pps:
      topology.trunk:
        rate: 100Mbit
        queue: 1000
        profile: null
        delay: 0ms
        jitter: 0ms
        reorder: false
        loss: 0%
        trace: null
        down: null
        up: null
      background:
      - kind: frames
        name: null
        direction: down
        to: null
        port: 200Mbit
        then: stop
        rate: 100pps
        size: imix
        packets: null
        bursts: null
        burst_size: 1
        arrivals: even
        layers:
        - ethernet
        - ipv4
        - udp
        fields: null
        payload: '0x00'
      topology.kind: lan
    lan-10kpps:
      topology.trunk:
        rate: 100Mbit
        queue: 1000
        profile: null
        delay: 0ms
        jitter: 0ms
        reorder: false
        loss: 0%
        trace: null
        down: null
        up: null
      background:
      - kind: frames
        name: null
        direction: down
        to: null
        port: 200Mbit
        then: stop
        rate: 10000pps
        size: imix
        packets: null
        bursts: null
        burst_size: 1
        arrivals: even
        layers:
        - ethernet
        - ipv4
        - udp
        fields: null
        payload: '0x00'
      topology.kind: lan
    lan-1Mpps:
      topology.trunk:
        rate: 100Mbit
        queue: 1000
        profile: null
        delay: 0ms
        jitter: 0ms
        reorder: false
        loss: 0%
        trace: null
        down: null
        up: null
      background:
      - kind: frames
        name: null
        direction: down
        to: null
        port: 200Mbit
        then: stop
        rate: 1000000pps
        size: imix
        packets: 355000
        bursts: null
        burst_size: 1
        arrivals: even
        layers:
        - ethernet
        - ipv4
        - udp
        fields: null
        payload: '0x00'
      topology.kind: lan
  workload.subscribers:
    '1':
      workload.subscribers: 1
      slowdown: 5
    '10':
      workload.subscribers: 10
      slowdown: 5
    '100':
      workload.subscribers: 100
      slowdown: 8
  protocol:
    mqtt-qos1:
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
    dds-best-effort:
      workload.protocol:
        kind: dds
        vendor: rti
        reliability: best_effort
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
    dds-reliable:
      workload.protocol:
        kind: dds
        vendor: rti
        reliability: reliable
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
hypotheses:
- name: H1
  metric: drop_rate
  lower: mqtt-qos1
  than: dds-best-effort
  least_effect: 1%
- name: H2
  metric: delay_p50
  lower: dds-best-effort
  than: mqtt-qos1
  least_effect: 0.1ms
- name: H3
  metric: wire_p50
  lower: dds-best-effort
  than: mqtt-qos1
  least_effect: 0.1ms
- name: H4
  metric: on_time_rate
  higher: dds-best-effort
  than: mqtt-qos1
  least_effect: 1%
events: []
capture:
  enabled: true
  limit: 2000MB
limits: null
