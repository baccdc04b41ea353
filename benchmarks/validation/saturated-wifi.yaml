# DDS writers on 802.11a together offer twice what the channel carries, so each always has a frame waiting.
name: saturated-wifi
repeats: 3
topology:
  kind: wireless
  standard: a
  stations: [writer]
  station: {rate: 6Mbit}
  retry_limit: "off"    # as in Bianchi's model
  senders_wait: false
  queue: 50
workload:
  kind: pubsub
  duration: 12s
  protocol: {kind: dds, reliability: best_effort}
  groups:
    writer:
      publish:
        - {topic: data, payload: 1300B}
    sink:
      subscribe: [data]
sweep:
  stations:
    5: {workload.groups.writer.count: 5, workload.groups.writer.publish.rate: 160/s}
    10: {workload.groups.writer.count: 10, workload.groups.writer.publish.rate: 80/s}
    20: {workload.groups.writer.count: 20, workload.groups.writer.publish.rate: 40/s}
    10-fast:
      workload.groups.writer.count: 10
      workload.groups.writer.publish.rate: 500/s
      topology.station.rate: 54Mbit
      workload.duration: 4s
      slowdown: 5
