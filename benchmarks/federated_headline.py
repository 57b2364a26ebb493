"""The federated LSTM paper's most accurate cell at its full schedule: about three million steps.

Run it again to resume. `reproduce federated-lstm --scale full` reuses its work.
"""

import argparse
from functools import partial
from pathlib import Path

from scenarios.studies.federated_lstm_experiments import HEADLINE, SCALES, SHIFTS, ExperimentRunner
from twins.learning.executor import open_executor

PAPER_F1, PAPER_BEST_F1, TARGET_F1 = 0.9570, 0.9690, 0.95


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/federated-lstm-full"))
    parser.add_argument("--data", type=Path, help="the VeReMi Extension CSV; else simulated")
    parser.add_argument("--executor", choices=["ray", "inline"], default="ray")
    parser.add_argument("--window", choices=["flat", "sequence"], default="flat")
    options = parser.parse_args()
    with open_executor(options.executor) as executor:
        progress = partial(print, flush=True)
        runner = ExperimentRunner(
            SCALES["full"], options.data, options.out, progress, options.window
        )
        result = runner.result(HEADLINE, executor)
    print(f"{result['windows_a_client']:,} windows a client")
    print(f"{result['held_out_senders']} held-out senders")
    for test in ("global", "local", *SHIFTS):
        if test in result:
            print(f"{test}:", ", ".join(f"{name} {x:.2%}" for name, x in result[test].items()))
    print(f"macro F1 {result['global']['f1']:.2%} in one run; target {TARGET_F1:.0%}")
    print(
        f"the paper, on VeReMi Extension: {PAPER_F1:.2%} in this cell, {PAPER_BEST_F1:.2%} at best"
    )


if __name__ == "__main__":
    main()
