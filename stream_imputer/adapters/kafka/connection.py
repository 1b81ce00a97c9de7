"""Where the brokers are, and the client settings to reach them with."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from stream_imputer.domain.errors import InputError

DEFAULT_PARTITIONS = 6

ClientName = Literal["auto", "kafka-python", "confluent-kafka"]
Setting = str | int | float | bool

_RESERVED = {
    "acks",
    "allow.auto.create.topics",
    "auto.offset.reset",
    "bootstrap.servers",
    "enable.auto.commit",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "isolation.level",
    "metadata.broker.list",
    "partition.assignment.strategy",
    "partitioner",
    "request.required.acks",
    "transactional.id",
}


def is_secret(name: str) -> bool:
    return re.search(r"password|secret|passphrase|key.pem|jaas|oauthbearer.config|proxy", name) is not None


@dataclass(frozen=True)
class Connection:
    """`settings` go by librdkafka's dotted names. They may hold secrets, so they stay out of `repr`."""

    brokers: str
    client: ClientName = "auto"
    settings: Mapping[str, Setting] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        for address in self.brokers.split(","):
            match = re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):(\d{1,5})", address.strip())
            if not match or not 0 < int(match[2]) < 2**16:
                # The address is not echoed if it could be a URL with a password in it.
                shown = "a URL" if "@" in self.brokers else repr(address)
                raise InputError(f"--brokers holds {shown}; write host:port, with commas between several")
        if reserved := _RESERVED & self.settings.keys():
            raise InputError(f"the Kafka setting {min(reserved)} is fixed, since delivery depends on it; remove it")

    def redact(self, message: object) -> str:
        """A client's message, without any secret that it may quote."""
        text = str(message)
        for name, value in self.settings.items():
            if is_secret(name) and str(value):
                text = text.replace(str(value), "***")
        return text
