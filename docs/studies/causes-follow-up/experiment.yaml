# The 13 comparisons that the preset `causes` left undecided, with another seed and 15 repeats: about 70 minutes.
name: causes-follow-up
seed: 2
repeats: 15
topology:
  kind: lan
  access: {rate: 100Mbit}
  trunk: {rate: 10Mbit, delay: 5ms, queue: 50}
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
  setting:
    tcp at 90%: {background.rate: 90%, workload.protocol: &tcp {kind: zenoh, transport: tcp}}
    udp at 90%: {background.rate: 90%, workload.protocol: &udp {kind: zenoh, transport: udp}}
    udp-broker at 90%:
      background.rate: 90%
      workload.protocol: &udp-broker {kind: zenoh, transport: udp, router: true}
    reliable at 90%: {background.rate: 90%, workload.protocol: {kind: dds, reliability: reliable}}
    reliable-multicast at 90%:
      background.rate: 90%
      workload.protocol: {kind: dds, reliability: reliable, delivery: multicast}
    tcp at 100%: {background.rate: 100%, workload.protocol: *tcp}
    tcp-broker at 100%:
      background.rate: 100%
      workload.protocol: &tcp-broker {kind: zenoh, transport: tcp, router: true}
    udp at 100%: {background.rate: 100%, workload.protocol: *udp}
    best-effort at 100%:
      background.rate: 100%
      workload.protocol: &best-effort {kind: dds, reliability: best_effort}
    tcp-broker at 110%: {background.rate: 110%, workload.protocol: *tcp-broker}
    udp at 110%: {background.rate: 110%, workload.protocol: *udp}
    udp-broker at 110%: {background.rate: 110%, workload.protocol: *udp-broker}
    best-effort at 110%: {background.rate: 110%, workload.protocol: *best-effort}
    mqtt at 110%: {background.rate: 110%, workload.protocol: &mqtt {kind: mqtt, qos: 1}}
    tcp at 120%: {background.rate: 120%, workload.protocol: *tcp}
    tcp-broker at 120%: {background.rate: 120%, workload.protocol: *tcp-broker}
    udp at 120%: {background.rate: 120%, workload.protocol: *udp}
    best-effort at 120%: {background.rate: 120%, workload.protocol: *best-effort}
    mqtt at 120%: {background.rate: 120%, workload.protocol: *mqtt}
hypotheses:
  - {name: B1 at 100%, metric: on_time_rate, higher: tcp at 100%, than: tcp-broker at 100%, least_effect: 5%}
  - {name: B1 at 120%, metric: on_time_rate, higher: tcp at 120%, than: tcp-broker at 120%, least_effect: 5%}
  - {name: B2 at 110%, metric: on_time_rate, higher: udp at 110%, than: udp-broker at 110%, least_effect: 5%}
  - {name: B3 at 90%, metric: delay_p50, lower: udp at 90%, than: udp-broker at 90%, least_effect: 1ms}
  - {name: T1 at 100%, metric: on_time_rate, higher: tcp at 100%, than: udp at 100%, least_effect: 5%}
  - {name: T1 at 120%, metric: on_time_rate, higher: tcp at 120%, than: udp at 120%, least_effect: 5%}
  - {name: T2 at 90%, metric: on_time_rate, higher: tcp at 90%, than: reliable at 90%, least_effect: 5%}
  - {name: M2 at 90%, metric: on_time_rate, higher: reliable-multicast at 90%, than: reliable at 90%, least_effect: 5%}
  - {name: L1 at 100%, metric: on_time_rate, higher: udp at 100%, than: best-effort at 100%, least_effect: 5%}
  - {name: L1 at 110%, metric: on_time_rate, higher: udp at 110%, than: best-effort at 110%, least_effect: 5%}
  - {name: L1 at 120%, metric: on_time_rate, higher: udp at 120%, than: best-effort at 120%, least_effect: 5%}
  - {name: L2 at 110%, metric: on_time_rate, higher: tcp-broker at 110%, than: mqtt at 110%, least_effect: 5%}
  - {name: L2 at 120%, metric: on_time_rate, higher: tcp-broker at 120%, than: mqtt at 120%, least_effect: 5%}
