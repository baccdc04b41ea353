# OSRF's large-sample case: a reliable Cyclone writer is asked for 30 point clouds of 512 KiB a second.
name: osrf
repeats: 3
topology: lan
workload:
  kind: sensor
  subscribers: 1
  messages: 175    # about 15 s of the slowest link, which is how long OSRF's runs took
  rate: 30/s
  payload: 512KiB
  protocol: {kind: dds, vendor: cyclone, defaults: vendor, reliability: reliable, history: 10}
sweep:
  topology.access.rate: [54Mbit, 300Mbit, 1Gbit]
