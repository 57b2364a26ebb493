"""`train can`: a CAN detector from a scenario, from labelled logs, or from the twin of a log."""

from pathlib import Path
from typing import Annotated

import typer

from commands.can_options import Inputs, Out, Page, Spoofed, Twin, begin, conclude
from commands.output import AsJson, Force, Overrides, Plugins, messages, use_plugins
from foundation.report import Findings


def train_can(
    inputs: Inputs,
    out: Out = Path("can-detector.safetensors"),
    plus: Annotated[
        bool, typer.Option("--plus", help="Add the timing and payload planes to the image.")
    ] = False,
    twin: Twin = False,
    spoofed: Spoofed = None,
    overrides: Overrides = None,
    page: Page = None,
    plugins: Plugins = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Train the binarised CAN detector. Change the recipe as in --set can_training.shown=50000."""
    checkpoints = begin(out, page, force)
    from foundation.documents import Binding
    from scenarios.training.can import read_setup

    changes = [*([Binding("can_training.image=plus")] if plus else []), *(overrides or ())]
    use_plugins(plugins)
    setup = read_setup(inputs, changes, twin, spoofed or ())
    for note in setup.notes:
        messages.print(f"note: {note}")

    from twins.can_ids.training.pipeline import train
    from twins.can_ids.training.report import score_sections, scores

    model, context = train(setup.source, setup.recipe, setup.seed, checkpoints, messages.print)
    figures = scores(model, context.splits.test)
    report = Findings(f"CAN detector {out.name}", score_sections(figures, setup.held_out), figures)
    conclude(model, report, checkpoints, out, page, as_json)
