"""Finished training on disk, so that a resumed run need not do it again."""

import hashlib
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from foundation.errors import InputError
from twins.learning.jobs import Executor, Job, Reply

if TYPE_CHECKING:
    from flwr.app import Message

MOST_BYTES = 4 * 10**9
"""Past this, or past half of the free disk, later jobs are not stored and would be redone."""


class JobStore:
    """Replies, in Flower's wire format, each named by a hash of all that it depends on.

    `run` names the scenario and its files, which decide the learner.
    """

    def __init__(self, work: Path, run: str) -> None:
        self._folder = work / run
        if any(other != self._folder for other in work.glob("*")):
            raise InputError(
                "the unfinished run had other settings, input files or code; give the same ones, "
                "or pass --force without --resume to start again"
            )
        self._stored = {path.name for path in self._folder.glob("[!.]*")}
        self._room = min(MOST_BYTES, shutil.disk_usage(work.parent).free // 2)
        self.reused = 0

    def keep(self, job: Job, reply: "Message") -> None:
        from flwr.common.serde import recorddict_to_proto

        if self._room > 0:
            content = recorddict_to_proto(reply.content).SerializeToString()
            self._room -= len(content)
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / _name(job)).write_bytes(hashlib.sha256(content).digest() + content)

    def find(self, job: Job) -> Reply | None:
        if not self._stored or (name := _name(job)) not in self._stored:
            return None
        stored = (self._folder / name).read_bytes()
        if hashlib.sha256(stored[32:]).digest() != stored[:32]:
            return None  # An interruption or a full disk cut it short.
        self.reused += 1
        return partial(_restore, job, stored[32:])


class Resuming:
    """An `Executor` that hands on only the jobs that the store lacks."""

    def __init__(self, executor: Executor, store: JobStore) -> None:
        self._executor, self._store = executor, store

    def submit(self, jobs: Sequence[Job]) -> list[Reply]:
        found = [self._store.find(job) for job in jobs]
        missing = [job for job, reply in zip(jobs, found, strict=True) if reply is None]
        started = iter(self._executor.submit(missing))
        return [reply or next(started) for reply in found]


def _name(job: Job) -> str:
    assert job.samples is not None
    content = job.message.content
    asked = (job.name, job.message.metadata.message_type, dict(content.config_records))
    digest = hashlib.sha256(repr(asked).encode() + job.samples.digest)
    for record in content.array_records.values():
        for array in record.values():
            digest.update(array.data)
    return digest.hexdigest()


def _restore(job: Job, stored: bytes) -> "Message":
    from flwr.app import Message
    from flwr.common.serde import recorddict_from_proto
    from flwr.proto.recorddict_pb2 import RecordDict

    return Message(recorddict_from_proto(RecordDict.FromString(stored)), reply_to=job.message)
