"""A bounded pool of Ray actors. Each twin is pinned to one, which caches its samples."""

import itertools
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from foundation.errors import InputError
from twins.learning.jobs import Job, Keep, Reply
from twins.learning.launcher import Cluster
from twins.learning.task import Samples

if TYPE_CHECKING:
    from flwr.app import Message

# A call costs as much as a small job, so jobs travel together; the cap bounds a call's memory.
_JOBS_A_CALL = 32
_MOST_REPLACEMENTS = 3

Answer: TypeAlias = "Message | InputError"
"""A job's error is raised when its own reply is asked for, as it is with no Ray."""


class Worker:
    """Runs in an actor. It holds nothing that the driver could not send again."""

    def __init__(self) -> None:
        from twins.learning.client import answer

        self._answer = answer
        self._samples: dict[int, Samples] = {}

    def run(self, jobs: Sequence[Job]) -> list[Answer]:
        replies: list[Answer] = []
        for job in jobs:
            if job.samples is not None:
                # Copied, since arrays that Ray delivers would pin its object store.
                self._samples[job.twin] = deepcopy(job.samples)
            try:
                replies.append(self._answer(replace(job, samples=self._samples[job.twin])))
            except InputError as error:
                replies.append(error)
        return replies


class ActorPool:
    """An `Executor`. One thread an actor feeds it, so the simulation never waits to submit."""

    def __init__(self, cluster: Cluster, keep: Keep) -> None:
        self._cluster, self._keep = cluster, keep
        self._lanes = [ThreadPoolExecutor(1, "actor") for _ in range(cluster.workers)]
        self._cached: list[dict[int, bytes]] = [{} for _ in self._lanes]
        self._closing = threading.Event()
        self._actors = self._lanes[0].submit(self._start)

    def submit(self, jobs: Sequence[Job]) -> list[Reply]:
        replies: dict[int, Reply] = {}
        for worker, lane in enumerate(self._lanes):
            own = [at for at, job in enumerate(jobs) if job.twin % len(self._lanes) == worker]
            for start in range(0, len(own), _JOBS_A_CALL):
                together = own[start : start + _JOBS_A_CALL]
                call = lane.submit(self._call, worker, [jobs[at] for at in together])
                replies |= {at: partial(_reply, call, place) for place, at in enumerate(together)}
        return [replies[at] for at in range(len(jobs))]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        for lane in self._lanes:
            lane.shutdown(wait=False, cancel_futures=True)
        if self._cluster.stop_connecting():
            import ray

            # Killing the actors releases the threads that wait for them.
            for actor in self._actors.result():
                ray.kill(actor)
            for lane in self._lanes:
                lane.shutdown()

    def _start(self) -> list[Any]:
        self._cluster.connect()
        return [_new_actor(cpus=1) for _ in self._lanes]

    def _call(self, worker: int, jobs: list[Job]) -> list[Answer]:
        """Jobs are pure, so an actor that is lost, alone or with its node, is simply replaced."""
        actors = self._actors.result()
        from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError

        for replacements in itertools.count():
            try:
                replies = self._send(actors[worker], self._cached[worker], jobs)
                break
            except (RayActorError, ObjectLostError, OutOfMemoryError):
                if self._closing.is_set() or replacements == _MOST_REPLACEMENTS:
                    raise
                self._cached[worker].clear()
                # It reserves no CPU, as the one that it had may have gone with its node.
                actors[worker] = _new_actor(cpus=0)
        for job, reply in zip(jobs, replies, strict=True):
            if not isinstance(reply, InputError):
                self._keep(job, reply)
        return replies

    def _send(self, actor: Any, cached: dict[int, bytes], jobs: list[Job]) -> list[Answer]:
        import ray

        # Forgotten until the call succeeds, as a failed one may have stored only some of them.
        held = {job.twin: cached.pop(job.twin, None) for job in jobs}
        sent = []
        for job in jobs:
            assert job.samples is not None
            sent.append(replace(job, samples=None) if held[job.twin] == job.samples.digest else job)
            held[job.twin] = job.samples.digest
        try:
            call = actor.run.remote(sent)
        except TypeError as error:  # Ray's word for what it cannot pickle.
            cause = f"the plug-in model cannot be sent to Ray's workers: {error.__cause__}"
            raise InputError(f"{cause}; use --executor inline") from None
        replies: list[Answer] = ray.get(call)
        cached |= {twin: digest for twin, digest in held.items() if digest}
        return replies


def _new_actor(cpus: int) -> Any:
    import ray

    remote: Any = ray.remote(num_cpus=cpus, scheduling_strategy="SPREAD")(Worker)
    return remote.remote()


def _reply(call: Future[list[Answer]], place: int) -> "Message":
    # Polars installs a signal handler under which Ctrl-C does not end an untimed wait.
    while not call.done():
        wait([call], timeout=0.2)
    if isinstance(answer := call.result()[place], InputError):
        raise answer
    return answer
