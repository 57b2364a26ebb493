"""Flower's `Grid`, over twins that an executor computes."""

from collections.abc import Iterable, Mapping, Sequence

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid
from flwr.supercore.run import Run

from twins.learning.flower import RUN_ID
from twins.learning.jobs import Executor, Job, Reply
from twins.learning.task import Learner, Samples


class TwinGrid(Grid):
    """One round's twins. A node's ID is its vehicle's index.

    Pushing starts the work at once; whoever keeps the clock decides which replies are pulled.
    """

    def __init__(
        self,
        executor: Executor,
        learners: Mapping[int, Learner],
        twins: Mapping[int, Samples],
        names: Sequence[str],
    ) -> None:
        self._executor, self._learners, self._twins, self._names = executor, learners, twins, names
        self._replies: dict[str, Reply] = {}
        self._run = Run.create_empty(RUN_ID)

    def set_run(self, run: Run) -> None:
        self._run = run

    @property
    def run(self) -> Run:
        return self._run

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def get_node_ids(self) -> list[int]:
        return sorted(self._twins)

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        jobs = []
        for message in messages:
            twin = message.metadata.dst_node_id
            jobs.append(
                Job(twin, self._names[twin], message, self._learners[twin], self._twins[twin])
            )
        ids = [str(len(self._replies) + index) for index in range(len(jobs))]
        self._replies.update(zip(ids, self._executor.submit(jobs), strict=True))
        return ids

    def pull_messages(self, message_ids: Iterable[str]) -> list[Message]:
        """In vehicle order, so that sums do not depend on who answered first."""
        replies = [self._replies[message_id]() for message_id in message_ids]
        return sorted(replies, key=lambda reply: reply.metadata.src_node_id)

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        return self.pull_messages(self.push_messages(messages))


class ListingGrid(TwinGrid):
    """Names the nodes and carries nothing, so that no twin answers outside the accountant."""

    def __init__(self, nodes: Iterable[int]) -> None:
        self._nodes, self._run = list(nodes), Run.create_empty(RUN_ID)

    def get_node_ids(self) -> list[int]:
        return list(self._nodes)

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        raise RuntimeError("under privacy, twins answer only what configure_train returns")
