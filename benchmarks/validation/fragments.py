"""A datagram in k fragments, each lost with the chance p, is lost with the chance 1 - (1 - p)^k."""

import math
from collections.abc import Iterator

from pubsublab.analysis import Run
from pubsublab.common.config.units import SHARE, SIZE
from pubsublab.common.text import counted

from .comparison import Comparison, settings_of

FRAGMENT_BYTES = 1480
HEADER_BYTES = 100
"""About what UDP and RTPS add to a sample. No payload here is so near to a whole number of frames that it matters."""


def compare(run: Run) -> Iterator[Comparison]:
    for setup, trials in settings_of(run, "sample"):
        topology = setup["topology"]
        frames = math.ceil((SIZE.parse(setup["workload"]["payload"]) + HEADER_BYTES) / FRAGMENT_BYTES)
        lost = 1 - (1 - SHARE.parse(topology["trunk"]["loss"])) ** frames
        memory = "" if topology["sysctls"]["ipfrag_high_thresh"] else ", with Linux's usual reassembly memory"
        quantity = f"Lost samples ({counted(frames, 'frame')} each){memory}"
        yield Comparison(quantity, "%", list(100 * trials["drop_rate"]), [100 * lost])
