#!/usr/bin/env bash
# publish-times.sh BROKER COUNT: has mosquitto_pub send the time of day, about 50 times a second.
set -euo pipefail
export LC_ALL=C

# Waiting on an empty pipe starts no process, which would compete with the message for a CPU.
exec {empty}<> <(:)
{
  sleep 1 # for the connection
  for ((sent = 0; sent < $2; sent++)); do
    echo "$EPOCHREALTIME"
    read -r -t 0.02 -u "$empty" || true
  done
} | mosquitto_pub -h "$1" -t times -q 1 -l --nodelay
