# The second of three MQTT messages is sent into an outage, so only TCP's timers can repair it.
name: tcp-timeout
repeats: 3
topology:
  kind: lan
  trunk: {delay: 10ms}
workload:
  kind: sensor
  subscribers: 1
  messages: 3
  rate: 15/min
  protocol: {kind: mqtt, qos: 0}
events:
  - {kind: down, link: trunk, at: 3.9s}
sweep:
  events.duration: [0.4s, 1.3s, 2.6s]
