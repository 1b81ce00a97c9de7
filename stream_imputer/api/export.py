"""The export job: a topic's standing records, as a file or as a PostgreSQL table."""

import logging
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from stream_imputer.adapters.kafka.clients.interface import BrokerError, OffsetGoneError
from stream_imputer.adapters.kafka.cluster import FETCH_MESSAGES, Cluster, check_topic_names
from stream_imputer.adapters.kafka.connection import Connection
from stream_imputer.adapters.kafka.record_topic import open_record_topic
from stream_imputer.adapters.kafka.service import Service
from stream_imputer.adapters.messages.decode_records import decode_records
from stream_imputer.domain.errors import InputError
from stream_imputer.domain.progress import Progress, unwatched
from stream_imputer.domain.records import Records
from stream_imputer.domain.stations import Stations
from stream_imputer.runtime.tally import Tally

GROUP = "stream-imputer.export"

_IDLE_S = 0.5
_PARTITION_CHECK_S = 10

log = logging.getLogger(__name__)


def export_file(
    connection: Connection,
    topic: str,
    out: Path,
    format: str | None = None,
    stations: Stations | None = None,
    progress: Progress = unwatched,
) -> tuple[int, list[str]]:
    """What the topic holds now. Returns the number of records written, and notes for the user."""
    from stream_imputer.adapters.files.write.output import check_output, write_records

    check_topic_names(topic)
    check_output(out, format)
    written = 0

    def counted(records: Records) -> Records:
        nonlocal written
        written += len(records)
        return records

    with Cluster(connection, topic) as cluster, open_record_topic(cluster, GROUP, topic, progress) as (spool, faults):
        notes = [f"{count:,} messages hold no record: {fault}" for fault, count in faults.most_common(3)]
        if not spool.count:
            raise InputError("; ".join([f"{topic} holds no records", *notes[:1], "give --input the daemon's --output"]))
        notes += write_records(
            map(counted, spool.standing()), out, spool.grid(), stations or Stations.unplaced([]), format
        )
    return written, notes


def export_table(
    connection: Connection,
    topic: str,
    database: Mapping[str, str],
    table_name: str,
    stopping: threading.Event,
    skip_lost_input: bool = False,
) -> None:
    """Follow the topic until `stopping` is set. After any failure, reading goes on from the offsets in the database."""
    from stream_imputer.adapters.postgres import DatabaseAwayError, RecordTable, check_table_name

    check_topic_names(topic)
    check_table_name(table_name)
    service = Service(connection, topic, stopping, other_outages=(DatabaseAwayError,))
    exported = Tally("records exported: {count}")
    unreadable = Tally("messages that hold no record: {count}; the latest: {detail}", logging.WARNING)

    def follow(cluster: Cluster) -> None:
        shape = partitions, identity = cluster.require(topic), cluster.identity(topic)
        with RecordTable(database, table_name) as table:
            reader = cluster.reader(GROUP, topic)
            reader.assign(cluster.resume(topic, partitions, table.offsets(identity), skip_lost_input))
            log.info("keeping the table %s up to date from %s", table_name, topic)
            service.has_served, checked_at = True, time.monotonic()
            while not stopping.is_set():
                try:
                    fetched = reader.fetch(4 * FETCH_MESSAGES, _IDLE_S)
                except OffsetGoneError as error:
                    raise BrokerError(
                        f"the topic's offsets have moved ({error})"
                    ) from None  # `resume` judges the loss.
                parts, faults = decode_records([value for each in fetched for value in each.values])
                if fetched:
                    table.write(parts, identity, reader.positions())
                exported.add(sum(map(len, parts)))
                unreadable.add(len(faults), *faults[-1:])
                if time.monotonic() - checked_at > _PARTITION_CHECK_S:
                    checked_at = time.monotonic()
                    if (cluster.partitions(topic), cluster.identity(topic)) != shape:
                        return

    with exported, unreadable:
        service.run(follow)
