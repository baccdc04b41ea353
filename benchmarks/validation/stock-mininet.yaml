# Ordinary programs on a slow, lossy link. validate.py runs the same ones on plain Mininet with netem.
# It needs: sudo apt-get install mosquitto-clients
name: stock-mininet
repeats: 5
topology:
  kind: lan
  backend: userspace
  trunk: {rate: 5Mbit, delay: 25ms, queue: 50}
workload:
  kind: commands
  files: [mosquitto.conf, publish-times.sh]
sweep:
  programs:
    ping:
      topology.trunk.loss: 10%
      workload.programs:
        - {host: sensor, name: ping, run: [ping, -c, 2000, -i, 0.002, -W, 1, '{sub1}']}
        - {host: sub1, name: idle, run: ["true"]}
    udp:
      workload.programs:
        - {host: sub1, name: iperf3, run: [iperf3, --server, --one-off, --json], ready: 5201}
        - {host: sensor, name: client, run: [iperf3, --client, '{sub1}', --udp, -b, 10M, -l, 1400, --time, 6]}
        - {host: sensor, name: ping, wait: 2s, run: [ping, -c, 100, -i, 0.021, -W, 1, '{sub1}']}
    tcp:
      topology.trunk.loss: 1%
      workload.programs:
        - {host: sub1, name: iperf3, run: [iperf3, --server, --one-off, --json], ready: 5201}
        - {host: sensor, name: client, run: [iperf3, --client, '{sub1}', --time, 20]}
    mqtt:
      topology.trunk.loss: 2%
      workload.drain: 2s
      workload.programs:
        - {host: broker, name: broker, run: [mosquitto, -c, mosquitto.conf], ready: 1883, exit: never}
        - host: sub1
          name: mosquitto_sub
          run: [mosquitto_sub, -h, '{broker}', -t, times, -q, 1, -F, '%U %p', --nodelay]
          exit: never
        - {host: sensor, name: client, wait: 1s, run: [bash, publish-times.sh, '{broker}', 400]}
