# A best-effort DDS sample that needs several frames is lost if any of them is.
name: fragments
repeats: 5
topology:
  kind: lan
  trunk: {loss: 5%}
  sysctls: {ipfrag_high_thresh: 128MiB}    # the formula assumes room for all the datagrams that stay incomplete
workload:
  kind: sensor
  subscribers: 1
  protocol: {kind: dds, reliability: best_effort}
sweep:
  sample:    # rarer losses need more samples
    1kB: {workload.payload: 1kB, workload.messages: 10000, workload.rate: 1000/s}
    4kB: {workload.payload: 4kB, workload.messages: 4000, workload.rate: 500/s}
    12kB: {workload.payload: 12.5kB, workload.messages: 1500, workload.rate: 250/s}
    12kB-usual-memory:
      workload.payload: 12.5kB
      workload.messages: 1500
      workload.rate: 250/s
      topology.sysctls: {}
