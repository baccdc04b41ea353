# What a broker, TCP, reliability and multicast each cost on a nearly full link: about 70 minutes.
#
# MQTT and DDS differ in all of these at once. Here Zenoh runs with or without a broker (its router), over TCP or UDP.
# DDS runs over UDP, reliably or not, by unicast or multicast. Where a verdict is undecided, the study runs that
# setting again, with another seed and 15 repeats.
name: causes
seed: 1
repeats: 5
topology:
  kind: lan
  access: {rate: 100Mbit}
  trunk: &bottleneck {rate: 10Mbit, delay: 5ms, queue: 50}    # a broker is on the sensor's side of this link
background:
  - {rate: 100%, size: imix, arrivals: poisson}
workload:
  kind: sensor
  subscribers: 10
  messages: 500
  rate: 50/s
  deadline: 100ms
  drain: 5s
sweep:
  background.rate: [80%, 90%, 100%, 110%, 120%]    # the readings come on top of this load
  protocol:
    tcp: {workload.protocol: {kind: zenoh, transport: tcp}}
    tcp-broker: {workload.protocol: {kind: zenoh, transport: tcp, router: true}}
    tcp-far-broker:    # on the subscribers' side, so that one copy of each reading crosses the bottleneck
      workload.protocol: {kind: zenoh, transport: tcp, router: true}
      topology: {kind: cloud, broker_site: second, access: {rate: 100Mbit}, wan: *bottleneck}
    udp: {workload.protocol: {kind: zenoh, transport: udp}}
    udp-broker: {workload.protocol: {kind: zenoh, transport: udp, router: true}}
    best-effort: {workload.protocol: {kind: dds, reliability: best_effort}}
    reliable: {workload.protocol: {kind: dds, reliability: reliable}}
    reliable-fast: {workload.protocol: {kind: dds, reliability: reliable, heartbeat: 20ms}}    # not 100 ms
    best-effort-multicast: {workload.protocol: {kind: dds, reliability: best_effort, delivery: multicast}}
    reliable-multicast: {workload.protocol: {kind: dds, reliability: reliable, delivery: multicast}}
    mqtt: {workload.protocol: {kind: mqtt, qos: 1}}
hypotheses:
  # A broker beside the sensor makes messages late. One beside the subscribers helps.
  - {name: B1, metric: on_time_rate, higher: tcp, than: tcp-broker, least_effect: 5%}
  - {name: B2, metric: on_time_rate, higher: udp, than: udp-broker, least_effect: 5%}
  - {name: B3, metric: delay_p50, lower: udp, than: udp-broker, least_effect: 1ms}
  - {name: B4, metric: on_time_rate, higher: tcp-far-broker, than: tcp, least_effect: 5%}
  # TCP brings more messages in time than UDP. T2 compares two libraries, because none here repairs over both.
  - {name: T1, metric: on_time_rate, higher: tcp, than: udp, least_effect: 5%}
  - {name: T2, metric: on_time_rate, higher: tcp, than: reliable, least_effect: 5%}
  # DDS's repairs come in time.
  - {name: R1, metric: on_time_rate, higher: reliable, than: best-effort, least_effect: 5%}
  - {name: R2, metric: on_time_rate, higher: reliable-fast, than: best-effort, least_effect: 5%}
  # One copy gets through a full queue more often than ten.
  - {name: M1, metric: on_time_rate, higher: best-effort-multicast, than: best-effort, least_effect: 5%}
  - {name: M2, metric: on_time_rate, higher: reliable-multicast, than: reliable, least_effect: 5%}
  # Controls, which should be refuted: the library itself matters.
  - {name: L1, metric: on_time_rate, higher: udp, than: best-effort, least_effect: 5%}
  - {name: L2, metric: on_time_rate, higher: tcp-broker, than: mqtt, least_effect: 5%}
