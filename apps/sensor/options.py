"""The options of the sensor workload."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from ...common.config.input_files import Inputs, version_of
from ...common.config.options import Options, Whole, as_typed, error_at, option_error, within
from ...common.config.units import DURATION, FREQUENCY, SIZE, Duration, Frequency, Size
from ...common.metrics.definition import Source
from ...common.network.host_plan import HostPlan
from ..context import TrialContext
from ..protocols import DEFAULT_KIND, AnyProtocol
from ..pubsub.groups import Group, Publish, SizeRange, Subscribe
from ..pubsub.instructions import Content
from ..pubsub.protocol_keys import ProtocolKeys
from ..pubsub.system import NamedGroup, System
from ..pubsub.workload import LONGEST_S, MOST_ALL_TO_ALL, MOST_DELIVERIES, MOST_HOSTS, MessagingWorkload
from .readings import Readings, read_column, seeded_series


@lru_cache(maxsize=16)
def _read_column(path: Path, column: str, _version: object) -> Readings:
    """Cached, because every setting of a sweep checks the same file."""
    return read_column(path, column)


class ReadingsFile(Options):
    """A column of a CSV file, replayed in order and from the top again when it ends."""

    model_config = {"coerce_numbers_to_str": True}  # noqa: RUF012

    file: str
    """The CSV file, relative to the experiment file; at most 20 MB."""
    column: str
    """The column's header, in upper or lower case, or its number from 1."""

    def read(self, path: Path) -> Readings:
        return _read_column(path, self.column, version_of(path))


class _SensorGroup(NamedGroup):
    """Sensors and subscribers have shorter names than the clients of other groups, and so have their hosts."""

    def client_name(self, index: int) -> str:
        host, place = divmod(index, self.keys.per_host)
        return self.host_name(host) + (f".{place + 1}" if self.keys.per_host > 1 else "")

    def host_name(self, index: int) -> str:
        return f"{'sensor' if self.keys.publish else 'sub'}{index + 1}"


class SensorOptions(MessagingWorkload):
    """Temperature sensors publish on a fixed schedule, and every subscriber should get every reading."""

    kind: Literal["sensor"]
    protocol: AnyProtocol = as_typed(DEFAULT_KIND)
    """`mqtt`, `dds`, `zenoh` or `kafka`, as below; or [your own](programs.md#a-protocol-of-your-own)."""
    sensors: Annotated[Whole, Field(ge=1, le=100)] = 1
    """Number of sensors. Each has its own host, and their schedules are staggered evenly."""
    subscribers: Annotated[Whole, Field(ge=1, le=10_000)] = 10
    """Number of subscribers."""
    subscribers_per_host: Annotated[Whole, Field(ge=1, le=100)] = 1
    """Number of subscribers on each host. They share the host's link."""
    messages: Annotated[Whole, Field(ge=1)] = 1000
    """Number of counted readings from each sensor."""
    rate: Annotated[Frequency, within(FREQUENCY, "1/h", "1000000/s")] = as_typed("50/s")
    """How often each sensor publishes."""
    payload: Annotated[Size, within(SIZE, "40B", "1MB")] = as_typed("64B")
    """Payload size. A payload holds a stamp that identifies the message, the temperature, and padding."""
    readings: ReadingsFile | None = None
    """A file of temperatures to replay, as below. By default they are generated from the seed."""
    deadline: Annotated[Duration, within(DURATION, "1us", "24h")] | None = None
    """If given, deliveries with at most this delay are counted as `within_deadline`."""
    warm_up: Annotated[Duration, within(DURATION, "1ms", "1h")] = as_typed("120s")
    """Time limit of the warm-up: the trial fails unless every subscriber gets a first sample within it."""
    drain: Annotated[Duration, within(DURATION, "1ms", "1h")] = as_typed("30s")
    """The longest wait for late messages, from when the last reading was due."""

    crowded_key = "subscribers"

    @model_validator(mode="after")
    def _is_within_limits(self) -> "SensorOptions":
        if self.deliveries > MOST_DELIVERIES:
            raise option_error(
                "messages",
                f"sensors x messages x subscribers is {self.deliveries:,}, and a trial can have at most "
                f"{MOST_DELIVERIES:,} deliveries; lower one of them",
            )
        if self.host_count > MOST_HOSTS:
            raise option_error(
                "subscribers",
                f"this needs {self.host_count:,} hosts, and the limit is {MOST_HOSTS:,}; "
                "lower it or raise subscribers_per_host",
            )
        if self.measuring_s > LONGEST_S:
            raise option_error("messages", "publishing would take over a week; lower this or raise the rate")
        if self.protocol.subscribers_talk and self.subscribers > MOST_ALL_TO_ALL:
            raise option_error(
                "subscribers",
                f"at most {MOST_ALL_TO_ALL} subscribers can all discover each other; use discovery: publisher",
            )
        topic, topic_filter = self.protocol.sensor_topics
        with error_at("protocol"):
            reader = self.protocol.for_topic(topic_filter, publishes=False)
            self.protocol.for_topic(topic, publishes=True).check_match(reader)
            reader.check_subscription(topic_filter, self.protocol)
        return self

    @property
    def named_groups(self) -> Sequence[NamedGroup]:
        # The values were checked as keys of this workload, so the groups need no second check.
        topic, topic_filter = self.protocol.sensor_topics
        sizes = SizeRange(self.payload, self.payload)
        reading = Publish.model_construct(
            name="temperature", topic=topic, rate=self.rate, payload=sizes, deadline=self.deadline
        )
        subscribers = Group.model_construct(
            count=self.subscribers,
            per_host=self.subscribers_per_host,
            subscribe=(Subscribe.model_construct(topic=topic_filter),),
            ramp=0,
        )
        sensors = Group.model_construct(count=self.sensors, publish=(reading,), ramp=0)
        return [_SensorGroup("subscribers", subscribers), _SensorGroup("sensors", sensors)]

    @property
    def protocol_keys(self) -> ProtocolKeys:
        return ProtocolKeys(self.protocol)

    @property
    def deliveries(self) -> int:
        return self.sensors * self.messages * self.subscribers

    @property
    def measuring_s(self) -> float:
        return self.messages / self.rate

    @property
    def timeline_s(self) -> float:
        return (self.messages - 1) / self.rate

    @property
    def set_up_s(self) -> float:
        return 0.02 * (self.host_count + self.subscribers) + self.protocol.start_s

    @property
    def waits_s(self) -> tuple[float, float]:
        return self.warm_up, self.drain

    def system(self, seed: int = 0) -> System:
        return replace(super().system(seed), may_choose_library=False)

    def plan(self) -> HostPlan:
        return replace(super().plan(), groups={}, spreads_publishers=False)

    def content(self, context: TrialContext) -> Content:
        replayed = self.readings.read(context.inputs[self.readings.file]).values if self.readings else None

        def temperatures(sensor: str) -> Iterator[str]:
            series = cycle(replayed) if replayed else seeded_series(f"{context.seed}/{sensor}")
            return (f" {temperature:.7g}" for temperature in series)

        return Content(temperatures, " 0")

    def check_files(self, inputs: Inputs) -> None:
        super().check_files(inputs)
        if self.readings:
            name = self.readings.file
            inputs.note(name, self.readings.read(inputs.find(name)).summary)

    def hidden_sources(self, placed: Mapping[str, str]) -> dict[Source, str]:
        plan = self.plan()
        sensors, brokers, subscribers = (
            {placed[name] for name in names} for names in (plan.publishers, plan.brokers, plan.subscribers)
        )
        hidden = {}
        if sensors & subscribers or brokers & (sensors | subscribers):
            hidden[Source.WIRE] = "some messages stay within a host, and so cross no interface"
        elif len(subscribers) < self.subscribers and not self.protocol.has_known_ports:
            hidden[Source.WIRE] = (
                f"a capture cannot tell apart the {self.protocol.kind} subscribers that share a host"
            )
        return hidden | super().hidden_sources(placed)
