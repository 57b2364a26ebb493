"""`calibrate`: fit the hardware models' constants to measurements."""

from pathlib import Path
from typing import Annotated

import typer

from commands.output import AsJson, Force, messages, print_json, print_report
from foundation.files import refuse_overwrite, replacing
from foundation.report import Findings, Section


def calibrate(
    measurements: Annotated[
        Path | None,
        typer.Argument(metavar="[CSV]", help="Your measurements. The default is the paper's."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the fitted device files, one a platform.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Fit the accelerator models to measurements, and report the error on networks left out."""
    from accelerators import calibration
    from accelerators.measurements import PAPER, read_measurements
    from accelerators.report import error_figures, error_section
    from foundation.documents import to_yaml
    from twins.can_ids.exporters.shapes import load_shapes

    rows = read_measurements(measurements or PAPER, load_shapes)
    files = {row.device.platform: out / f"{row.device.platform}.yaml" for row in rows if out}
    for path in files.values():
        refuse_overwrite(path, force)
    fit = calibration.calibrate(rows)
    for platform, path in files.items():
        with replacing(path) as scratch:
            scratch.write_text(to_yaml(fit.devices[platform]), encoding="utf-8")
        messages.print(f"Wrote {path}")
    constants = {name: calibration.constants(device) for name, device in fit.devices.items()}
    if as_json:
        print_json(
            {"rows": len(rows), **error_figures(fit), "constants": constants, "notes": fit.notes}
        )
        return
    table = [(name, *item) for name, fitted in constants.items() for item in fitted.items()]
    sections = [
        Section("Constants", "", ("platform", "constant", "value"), table),
        error_section(fit),
    ]
    source = measurements or "the pruned-BNN paper's Tables 8 to 11"
    print_report(Findings(f"{len(rows)} row{'s' * (len(rows) > 1)} from {source}", sections))
