"""Bianchi's analytic model of saturated Wi-Fi (IEEE JSAC 18(3), 2000).

It is a reference for the product's model, and so imports nothing from it. Times are in microseconds.
"""

import math
from typing import NamedTuple

SLOT, SIFS, AIFS, BLOCK_ACK = 9, 16, 43, 32
"""The block acknowledgement is sent at 24 Mbit/s."""
FIRST_WINDOW, DOUBLINGS = 16, 6
PAYLOAD_BITS = 8 * 1500
SUBFRAME_BITS = 8 * 1544
"""A delimiter (4 bytes), the QoS header (26), LLC (8), the payload, a checksum (4) and padding (2)."""


class Setting(NamedTuple):
    """A radio: its data rate from the standard's tables, its preamble, and the frames in its largest aggregate."""

    rate_mbit: float
    preamble: int
    frames: int


def sending_chance(stations: int) -> float:
    """The chance that a station sends in a slot. It solves the paper's equations 7 and 9 by bisection."""
    low, high = 0.0, 1.0
    for _ in range(50):
        chance = (low + high) / 2
        collides = 1 - (1 - chance) ** (stations - 1)
        growth = sum((2 * collides) ** stage for stage in range(DOUBLINGS))
        if 2 / (1 + FIRST_WINDOW + collides * FIRST_WINDOW * growth) > chance:
            low = chance
        else:
            high = chance
    return chance


def successes_per_s(stations: int, success: float, collision: float) -> float:
    """The paper's equation 13, from the times for which a success and a collision keep the channel busy."""
    chance = sending_chance(stations)
    idle, alone = (1 - chance) ** stations, stations * chance * (1 - chance) ** (stations - 1)
    return 1e6 * alone / (idle * SLOT + alone * success + (1 - idle - alone) * collision)


def throughput_mbit(setting: Setting, stations: int) -> float:
    """The payload that best-effort aggregates of 802.11n or ac deliver. A collision takes as long as a success."""
    data = 4 * math.ceil(setting.frames * SUBFRAME_BITS / setting.rate_mbit / 4)
    exchange = setting.preamble + data + SIFS + BLOCK_ACK + AIFS
    return successes_per_s(stations, exchange, exchange) * setting.frames * PAYLOAD_BITS / 1e6
