# pubsublab's Python clients, and the C programs of Cyclone and Mosquitto, on the same links.
# It needs: sudo apt-get install cyclonedds-tools mosquitto-clients
name: native-tools
repeats: 5
topology: lan
workload: {kind: sensor}
sweep:
  topology.trunk.delay: [0ms, 10ms]
  clients:
    our-dds:
      workload:
        kind: pubsub
        duration: 5s
        protocol: {kind: dds, vendor: cyclone, reliability: reliable, history: 1}
        groups:
          ping: {side: sensors, request: [{to: pong, rate: 40/s, payload: 64B, reply: 64B}]}
          pong: {}
    ddsperf:
      workload:
        kind: commands
        programs:
          - {host: sub1, run: [ddsperf, pong], exit: never}
          - {host: sensor, name: ddsperf, run: [ddsperf, -D, 6, ping, 40Hz, size, 64]}
    our-mqtt:
      workload: {kind: sensor, subscribers: 1, messages: 250, rate: 50/s, protocol: {kind: mqtt, qos: 1}}
    mosquitto:
      workload:
        kind: commands
        files: [mosquitto.conf, publish-times.sh]
        programs:
          - {host: broker, run: [mosquitto, -c, mosquitto.conf], ready: 1883, exit: never}
          - host: sub1
            name: mosquitto_sub
            run: [mosquitto_sub, -h, '{broker}', -t, times, -q, 1, -F, '%U %p', --nodelay]
            exit: never
          - {host: sensor, run: [bash, publish-times.sh, '{broker}', 250]}
