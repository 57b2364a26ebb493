"""Seconds a federated round takes on Ray, beside Flower's own simulation engine.

    python benchmarks/federated.py --clients 40 --samples 39000 --epochs 1 --rounds 3

The last line is our median over the rounds after the first. `--peer COMMAND` also times Flower:
COMMAND runs the Python of an environment with `flwr[simulation]` and torch, in a network
namespace that has only loopback (see docs/learning.md).
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np

from foundation.randomness import stream
from twins.beacon_ids.networks import NETWORKS
from twins.beacon_ids.training.pipeline import start_training
from twins.beacon_ids.training.settings import BeaconTraining
from twins.learning.executor import open_executor
from twins.learning.launcher import quiet_environment
from twins.learning.task import Samples

STEPS, FEATURES, CLASSES = 3, 4, 9


def client_samples(client: int, count: int) -> Samples:
    """Noise: a step's time does not depend on what the samples hold."""
    random = stream(0, "benchmark", client)
    x = random.standard_normal((count, STEPS, FEATURES), np.float32)
    return Samples(x, random.integers(CLASSES, size=count))


def our_rounds(options: argparse.Namespace) -> list[float]:
    settings = BeaconTraining(
        model=options.model,
        features="raw",
        rounds=options.rounds,
        local_epochs=options.epochs,
        precision=options.precision,
        balance=False,
    )
    seconds = []
    with open_executor("ray", options.workers) as executor:
        clients = [client_samples(client, options.samples) for client in range(options.clients)]
        learner, federation = start_training(clients, settings, CLASSES, executor, seed=0)
        print(f"trainer: {learner.backend}", *learner.backend.notes, sep="; ")
        for number in range(1, options.rounds + 1):
            start = time.perf_counter()
            closed = federation.run_round(number)
            seconds.append(time.perf_counter() - start)
            assert closed.outcome == "aggregated" and closed.updates == options.clients
    return seconds


def peer_rounds(options: argparse.Namespace) -> list[float]:
    job = vars(options) | {"layers": [asdict(layer) for layer in NETWORKS[options.model]]}
    script = Path(__file__).with_name("federated_peer.py")
    command = [*shlex.split(options.peer), str(script), json.dumps(job)]
    with tempfile.TemporaryDirectory() as home:
        environment = quiet_environment(Path(home))
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"the peer failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def target(options: argparse.Namespace) -> float:
    if not options.model.startswith("lstm"):
        return 2.5
    return 12 if options.samples <= 256 else 5 if options.precision == "bf16" else 3


def report(who: str, seconds: list[float]) -> float:
    print(f"{who}: rounds of {', '.join(f'{each:.2f}' for each in seconds)} s", flush=True)
    return statistics.median(seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--clients", type=int, default=40)
    parser.add_argument("--samples", type=int, default=39_000, help="of each client")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--model", choices=NETWORKS, default="lstm-3l")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--workers", type=int, help="ours and the peer's; one a core by default")
    parser.add_argument("--peer", metavar="COMMAND")
    options = parser.parse_args()
    if options.rounds < 2 or min(options.clients, options.samples, options.epochs) < 1:
        parser.error("needs 2 rounds or more, and at least one client, sample and epoch")
    ours = report("ours", our_rounds(options))
    if options.peer:
        peer = report("Flower", peer_rounds(options))
        print(f"Flower {peer:.2f} s, ours {ours:.2f} s", end=": ")
        print(f"{peer / ours:.1f}× (target {target(options)}×)")
    print(f"{ours:.3f}")


if __name__ == "__main__":
    main()
