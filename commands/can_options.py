"""What `train can` and `prune` share: their options, and how they end."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from commands.output import messages, print_json, print_report
from foundation.errors import InputError
from foundation.files import refuse_overwrite
from foundation.report import Findings

if TYPE_CHECKING:
    from twins.can_ids.model import CanModel
    from twins.can_ids.training.checkpoints import Checkpoints

Inputs = Annotated[
    list[str],
    typer.Argument(
        metavar="SCENARIO | LOG...",
        help="A scenario, or labelled logs. CLASS=LOG names a log's attack, as in dos=DoS.csv.",
    ),
]
Out = Annotated[
    Path, typer.Option("--out", help="The model file. Run the same command again to resume.")
]
Twin = Annotated[
    bool,
    typer.Option("--twin", help="Simulate attacks on a twin of the log's attack-free beginning."),
]
Spoofed = Annotated[
    list[str] | None,
    typer.Option("--spoof", metavar="ID", help="With --twin, also learn spoofing of this hex ID."),
]
Page = Annotated[
    Path | None,
    typer.Option("--report", help="Also write the scores and the threshold curve as HTML."),
]


def begin(out: Path, page: Path | None, force: bool) -> "Checkpoints":
    """Refuse what could not be written in the end, and open the work of an earlier try."""
    if out.suffix != ".safetensors":
        raise InputError("a model's name must end in .safetensors", out)
    for path in filter(None, (out, page)):
        if path.is_dir():
            raise InputError("is a folder", path)
        refuse_overwrite(path, force)
    if page is not None and page.resolve() == out.resolve():
        raise InputError("cannot be both the model and the report", out)
    from twins.can_ids.training.checkpoints import Checkpoints

    return Checkpoints(out.with_suffix(".checkpoints"))


def conclude(
    model: "CanModel",
    report: Findings,
    checkpoints: "Checkpoints",
    out: Path,
    page: Path | None,
    as_json: bool,
) -> None:
    from twins.can_ids.model import save_model

    save_model(model, out)
    checkpoints.clear()
    if as_json:
        print_json(report.figures)
    else:
        print_report(report)
    messages.print(f"Model: {out}")
    if page is not None:
        from sim.replay.report_page import write_report

        write_report(report, page)
        messages.print(f"Report: {page}")
