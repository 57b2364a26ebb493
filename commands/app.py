"""The table of commands, and the rules for options that hold in all of them."""

from collections import Counter
from collections.abc import Callable

import click
import typer
import typer.core

from commands.calibrate import calibrate
from commands.check import check
from commands.convert import convert
from commands.detect import detect
from commands.estimate import estimate
from commands.export import export
from commands.listing import list_bundled
from commands.new import new
from commands.prune import prune
from commands.replay import replay
from commands.reproduce import reproduce
from commands.run import run
from commands.schema import schema
from commands.score import score
from commands.sweep import sweep
from commands.train_beacons import train_beacons
from commands.train_can import train_can
from foundation.errors import InputError

# Otherwise Typer escapes brackets for Rich even in plain help, and prints "\[required]".
typer.core.HAS_RICH = False


class _Command(typer.core.TyperCommand):
    """No value on the command line is dropped in favour of a later one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, click.Option):
                is_switch = option.is_flag and not option.secondary_opts
                if not (option.multiple or is_switch):
                    raise InputError(
                        f"{option.opts[0]} takes one value, but is given {times} times"
                    )
        rest = super().parse_args(ctx, args)
        if overrides := ctx.params.get("overrides"):
            from foundation.documents import Binding

            ctx.params["overrides"] = tuple(map(Binding, overrides))
        return rest


app = typer.Typer(
    help="A digital twin of a vehicle fleet under attack. Start with: run demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
train = typer.Typer(
    help="Train a detector, from a scenario or your own files.", no_args_is_help=True
)

_COMMANDS: tuple[Callable[..., None], ...] = (
    *(run, check, list_bundled, new, schema, sweep, replay, export),
    *(prune, detect, score, convert, estimate, calibrate, reproduce),
)
for command in _COMMANDS:
    app.command("list" if command is list_bundled else None, cls=_Command)(command)
train.command("can", cls=_Command)(train_can)
train.command("beacons", cls=_Command)(train_beacons)
app.add_typer(train, name="train")
