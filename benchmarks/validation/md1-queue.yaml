# Samples of one size arrive at random at a slow link: the M/D/1 queue.
name: md1-queue
repeats: 5
topology:
  kind: lan
  trunk: {rate: 5Mbit}
workload:
  kind: pubsub
  protocol: {kind: dds, reliability: best_effort}
  groups:
    source:
      publish:
        - {topic: data, arrivals: poisson, payload: 1140B}
    sink:
      subscribe: [data]
sweep:
  load:    # a fuller queue varies more slowly
    half: {workload.groups.source.publish.rate: 250/s, workload.duration: 10s}
    high: {workload.groups.source.publish.rate: 400/s, workload.duration: 60s}
