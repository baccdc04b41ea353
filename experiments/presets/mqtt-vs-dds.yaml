# MQTT against DDS with 1 to 100 subscribers, between clouds and on a loaded LAN: about two hours.
#
# Based on a study at Telkom University (open library, item 139916), whose sensor sends 1,000 readings without pause.
# The study does not give its link rates or its publishing rate, and does not say whether its three levels of load are
# counts or rates. This preset assumes:
# - the load is in packets per second, limited by the generator's port as on real hardware;
# - the overload ends with the last reading, so that a reliable protocol can show whether it loses anything;
# - the links carry 100 Mbit/s, and the sensor publishes 200 readings per second;
# - the clouds are in Jakarta and Singapore.
name: mqtt-vs-dds
seed: 1
repeats: 5
slowdown: 8                   # 100 DDS subscribers fill two cores at 5
topology:
  kind: lan
  access: {rate: 100Mbit}
  congestion_control: reno    # CUBIC's window grows with real time, which a slow clock cannot change
workload:
  kind: sensor
  messages: 1000
  rate: 200/s
  deadline: 100ms
sweep:
  network:
    cloud:
      topology.kind: cloud
      topology.regions: [jakarta, singapore]
      topology.wan: {rate: 100Mbit}
    lan-100pps:
      topology.trunk: {rate: 100Mbit, queue: 1000}    # messages and background traffic share this link
      background: [{rate: 100pps, size: imix, port: 200Mbit}]
    lan-10kpps:
      topology.trunk: {rate: 100Mbit, queue: 1000}
      background: [{rate: 10000pps, size: imix, port: 200Mbit}]
    lan-1Mpps:                                        # the port allows about 70,000 pps: twice the trunk's capacity
      topology.trunk: {rate: 100Mbit, queue: 1000}
      background: [{rate: 1000000pps, size: imix, port: 200Mbit, packets: 355000}]
  workload.subscribers:
    1: {workload.subscribers: 1, slowdown: 5}
    10: {workload.subscribers: 10, slowdown: 5}
    100: {workload.subscribers: 100}
  protocol:
    mqtt-qos1: {workload.protocol: {kind: mqtt, qos: 1}}
    dds-best-effort: {workload.protocol: {kind: dds, vendor: rti, reliability: best_effort}}
    dds-reliable: {workload.protocol: {kind: dds, vendor: rti, reliability: reliable}}
hypotheses:
  # From the study, except for the values of least_effect:
  - {name: H1, metric: drop_rate, lower: mqtt-qos1, than: dds-best-effort, least_effect: 1%}
  - {name: H2, metric: delay_p50, lower: dds-best-effort, than: mqtt-qos1, least_effect: 0.1ms}
  # Ours. H3 is H2 without the subscribers' CPU time. H4 also counts the messages that never arrive.
  - {name: H3, metric: wire_p50, lower: dds-best-effort, than: mqtt-qos1, least_effect: 0.1ms}
  - {name: H4, metric: on_time_rate, higher: dds-best-effort, than: mqtt-qos1, least_effect: 1%}
