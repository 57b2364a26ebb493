"""A design's blocks as the rows of an estimate."""

from accelerators.device import Step
from accelerators.finn.blocks import Converter, Fifo, MatrixUnit, StreamBlock, Tap
from accelerators.finn.pipeline import Design
from accelerators.finn.resources import area


def steps(
    design: Design, period_ns: float, lut_scale: float, bram_scale: float
) -> tuple[Step, ...]:
    rows = []
    for placed, start, end, starved, stalled in design.activity:
        block = placed.block
        figures: dict[str, int | str] = {
            "size": _size(block),
            "busy": block.cycles,
            "starved": starved,
            "stalled": stalled,
            "luts": round(area(block).luts * lut_scale),
            "brams": round(area(block).brams * bram_scale),
        }
        rows.append(Step(placed.layer, block.kind, start * period_ns, end * period_ns, figures))
    return tuple(rows)


def _size(block: StreamBlock) -> str:
    match block:
        case MatrixUnit():
            return f"PE {block.pe} × SIMD {block.simd}"
        case Converter():
            return f"{block.bits} → {block.out_bits} bit"
        case Fifo() if not isinstance(block, Tap):
            return f"{block.depth} × {block.bits} bit"
        case _:
            return f"{block.width} bit"
