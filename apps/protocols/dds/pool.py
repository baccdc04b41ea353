"""What a DDS client does with either vendor. Each has a process of its own, and one thread of ours."""

import json
import os
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from ....common.messaging.kinds import ClientEvent
from ..base import Callbacks, Client, ClientPool, RunningProtocol
from .configuration import Configuration
from .discovery import Discovery

_MARGIN_NS = 250_000
"""A wait set wakes about 0.1 ms late, so a publisher leaves it this much early and sleeps for the rest."""


class RunningDds(RunningProtocol):
    """DDS with one vendor's library loaded."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        # Write the subscribers' files before they are forked. Each would need 1 MB more to write its own.
        for client in configuration.clients.all:
            if not client.streams:
                configuration.write(client)

    def settings(self) -> dict[str, Any]:
        return self._configuration.settings()

    def port(self, client: Client) -> int:
        """The port that the RTPS standard gives this participant for user data in domain 0."""
        return 7411 + 2 * client.slot


class Participant(ClientPool):
    """One client, with a writer for each of its streams and a reader for each of its subscriptions."""

    def __init__(self, configuration: Configuration, callbacks: Callbacks) -> None:
        self._configuration, self._callbacks = configuration, callbacks
        self._has_connected = False
        self._actions: dict[int, Callable[[], None]] = {}
        """What to do when a condition of the wait set is true."""

    def connect(self, client: Client, will: str | None) -> None:
        configuration, roster = self._configuration, self._configuration.roster
        client.host.join()
        # RTI reads USER_QOS_PROFILES.xml and NDDS_DISCOVERY_PEERS from the current folder.
        os.chdir(configuration.context.scratch)
        roster.note_start(client.number)
        if client.streams:
            # A publisher's peers depend on which subscribers have started by now.
            configuration.write(client)
        file = configuration.file(client, "xml")
        self._callbacks.note(client.number, ClientEvent.CONNECTING)
        announce = self._announce if configuration.options.is_tuned else None
        self._discovery = Discovery(roster, client, self._callbacks, announce)
        roster.write(client.number, None, self._create(client, file.name))
        self._has_connected, self._margin_ns = True, _MARGIN_NS if client.streams else 0
        if client in configuration.examples.values():
            configuration.file(client, "json").write_text(json.dumps(self._used()))

    def wait(self, until_ns: int) -> None:
        if not self._has_connected:
            super().wait(until_ns)
            return
        if (look_s := self._discovery.advance()) is not None:
            until_ns = min(until_ns, time.monotonic_ns() + round(look_s * 1e9))
        timeout_ns = max(0, until_ns - time.monotonic_ns() - self._margin_ns)
        if conditions := self._wait(timeout_ns):
            for condition in conditions:
                self._actions[condition]()
            self._discovery.advance()
        elif (left_ns := until_ns - time.monotonic_ns()) > 0:
            time.sleep(left_ns / 1e9)

    def _on_match(self, condition: int, prefixes: Callable[[], Iterable[bytes]]) -> None:
        self._actions[condition] = lambda: self._discovery.note_matches(condition, prefixes())
        self._actions[condition]()

    @abstractmethod
    def _create(self, client: Client, file: str) -> bytes:
        """Creates the participant and its endpoints, and adds their conditions to the actions. Returns its prefix."""

    @abstractmethod
    def _wait(self, timeout_ns: int) -> list[int]:
        """Waits for conditions, and returns those that are true."""

    @abstractmethod
    def _announce(self) -> None: ...

    @abstractmethod
    def _used(self) -> dict[str, Any]:
        """The timers and sizes that the library says it uses."""
