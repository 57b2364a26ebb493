"""The twin's side of a round: a Flower `ClientApp`."""

import math
from typing import Any

import numpy as np
from flwr.app import Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from numpy.typing import NDArray

from foundation.plugins import during
from foundation.randomness import stream, stream_key
from twins.detection.metrics import confusion_matrix
from twins.learning.compression import Codec
from twins.learning.flower import RUN_ID, pack, weights_in
from twins.learning.jobs import Job
from twins.learning.options import CompressionSettings
from twins.learning.privacy import clipped
from twins.learning.secure import Participant
from twins.learning.task import Learner, Recipe, Samples, Weights


def answer(job: Job) -> Message:
    assert job.samples is not None
    context = Context(RUN_ID, job.twin, {"name": job.name}, RecordDict(), {})
    number = _config(job.message).get("server-round")
    with during(f"{job.name}, round {number}" if number else job.name):
        return client_app(job.learner, job.samples)(job.message, context)


def participant(config: Any, name: str) -> Participant:
    return Participant(f"{config['key']} {name}")


def client_app(learner: Learner, samples: Samples) -> ClientApp:
    app = ClientApp()

    @app.train()
    def train(message: Message, context: Context) -> Message:
        config, name = _config(message), str(context.node_config["name"])
        training, test, before = samples.training, samples.test, weights_in(message)
        noise = 0.0
        if "gradient-clip" in config:
            noise = config["gradient-noise"][config["gradient-samples"].index(len(training))]
        recipe = Recipe(
            config["epochs"],
            config["batch-size"],
            config["learning-rate"],
            config["balance"],
            stream_key(int(config["key"]), "local training", name),
            config.get("proximal-mu", 0.0),
            config.get("gradient-clip"),
            noise,
        )
        weights, loss = learner.train(before, training, recipe)
        correct = int((learner.classify(weights, test.x) == test.y).sum()) if len(test) else 0
        metrics = MetricRecord(
            {"num-examples": len(training), "tested": len(test), "correct": correct}
        )
        if config.get("report-loss", True):
            metrics["loss"] = loss
        sent: NDArray[Any] = np.full(1, np.nan, np.float32)
        # Under privacy, a refusal would tell of the data, and with no noise.
        if "update-clip" in config and not np.isfinite(weights).all():
            weights = before
        if np.isfinite(weights).all() and math.isfinite(loss if "loss" in metrics else 0):
            sent = _for_the_air(before, weights, len(training), config, name)
        return Message(RecordDict({"arrays": pack(sent), "metrics": metrics}), reply_to=message)

    @app.evaluate()
    def evaluate(message: Message, context: Context) -> Message:
        test = samples.test
        predicted = learner.classify(weights_in(message), test.x)
        confusion = confusion_matrix(test.y, predicted, _config(message)["classes"])
        metrics = MetricRecord({"num-examples": len(test), "confusion": confusion.ravel().tolist()})
        return Message(RecordDict({"metrics": metrics}), reply_to=message)

    return app


def _for_the_air(
    before: Weights, after: Weights, samples: int, config: Any, name: str
) -> NDArray[Any]:
    """The new weights, or the change to them, masked or compressed."""
    if keys := config.get("secure-keys"):
        change, share = after - before, samples / config["secure-samples"]
        if bound := config.get("update-clip"):
            change, share = clipped(change, bound), 1 / len(keys)
        return participant(config, name).mask(change, share, keys)
    if compression := config.get("compression"):
        codec = Codec(CompressionSettings.model_validate_json(compression), len(after))
        return codec.encode(after - before, stream(int(config["key"]), "rounding", name))
    return after


def _config(message: Message) -> Any:
    (config,) = message.content.config_records.values()
    return config
