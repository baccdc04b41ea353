# Five MQTT brokers behind the same clients and network: about 16 minutes.
#
# The first run fetches four of them, and needs Java and Maven. It uses only what all five have: MQTT 3.1.1 at QoS 0
# and 1. The load is light, so that their different limits on messages in flight and in queues are not reached.
name: brokers
repeats: 3
topology: lan
workload:
  kind: pubsub
  duration: 20s
  protocol:
    kind: mqtt
    # Java compiles its code only after it has run for a while. All five get the same warm-up.
    broker: {warm_up_messages: 20000}
  groups:
    meter:
      count: 50
      per_host: 50
      publish:
        - {name: reading, topic: "fleet/{n}/reading", rate: 1/s, payload: 64B}
    backend:
      count: 2
      subscribe:
        - {topic: "fleet/+/reading"}
sweep:
  workload.protocol.broker.kind: [mosquitto, nats, hivemq, artemis, rabbitmq]
  workload.protocol.qos: [0, 1]
hypotheses:    # Mosquitto, the default, is the fastest
  - {name: H1, metric: delay_p50, lower: mosquitto, than: nats, least_effect: 0.1ms}
  - {name: H2, metric: delay_p50, lower: mosquitto, than: hivemq, least_effect: 0.1ms}
  - {name: H3, metric: delay_p50, lower: mosquitto, than: artemis, least_effect: 0.1ms}
  - {name: H4, metric: delay_p50, lower: mosquitto, than: rabbitmq, least_effect: 0.1ms}
