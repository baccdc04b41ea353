"""Turns the DDS options into each participant's XML configuration."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...context import TrialContext
from ..base import Client, Clients
from .discovery import Roster
from .notes import notes
from .options import DATAGRAM_BYTES, DdsOptions

_ANNOUNCEMENTS_PER_LEASE = 10
_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(datagram_bytes=DATAGRAM_BYTES, announcements_per_lease=_ANNOUNCEMENTS_PER_LEASE)


def tree_of(template: str, **values: object) -> Element:
    return ElementTree.fromstring(_TEMPLATES.get_template(template).render(values))


class Configuration(ABC):
    """Writes a participant's configuration in its vendor's XML: the user's file, with our settings on top."""

    def __init__(self, options: DdsOptions, context: TrialContext, clients: Clients) -> None:
        self.options, self.context, self.clients = options, context, clients
        self.roster = Roster(clients)
        # Compile the templates once, so that every forked process has them.
        for name in _TEMPLATES.list_templates(["xml"]):
            if name.startswith(options.vendor):
                _TEMPLATES.get_template(name)
        early_first = sorted(clients.all, key=lambda client: client.joins_late)
        firsts = {
            "publisher": next((client for client in early_first if client.streams), None),
            "subscriber": next((client for client in early_first if client.subscriptions), None),
        }
        self.examples = {role: client for role, client in firsts.items() if client}
        """The clients whose configuration the trial records."""

    @abstractmethod
    def render(self, client: Client) -> str: ...

    def write(self, client: Client) -> None:
        self.file(client, "xml").write_text(self.render(client), encoding="utf-8")

    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"notes": notes(self.options, self.clients), "used": {}}
        for role, client in self.examples.items():
            if (used := self.file(client, "json")).exists():
                settings["used"][role] = json.loads(used.read_text())
                text = self.file(client, "xml").read_text(encoding="utf-8")
            else:
                text = self.render(client)
            settings[f"{role}.xml"] = text.splitlines()
        return settings

    def file(self, client: Client, extension: str) -> Path:
        return self.context.scratch / f"dds{client.number}.{extension}"

    @property
    def _may_discover_by_multicast(self) -> bool:
        return self.options.subscribers_talk and self.context.site.multicast

    def _peers(self, client: Client) -> list[Client]:
        """The peers to which a client announces itself, when it cannot use multicast."""
        everyone, roster = self.clients.all, self.roster
        if self.options.subscribers_talk:
            return [other for other in everyone if other is not client]
        # A client that only subscribes starts after the publishers, and calls them. Until then, nothing calls it.
        readers = [
            one for one in roster.readers[client.number] if everyone[one].streams or roster.has_started(one)
        ]
        return [everyone[one] for one in sorted({*roster.writers[client.number], *readers} - {client.number})]
