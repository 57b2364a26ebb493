"""Fleet Twin's command line. Nothing slow is imported before Ctrl-C is taken care of."""

import atexit
import gc
import os
import sys

from foundation.interrupts import stopping_on_signals

BAD_INPUT = 2
FAILED = 1


def app(words: list[str] | None = None, standalone_mode: bool = True) -> int | None:
    """Run the command that `words`, or else the process's arguments, give."""
    import commands.app

    status: int | None = commands.app.app(words, standalone_mode=standalone_mode)
    return status


def main() -> None:
    with stopping_on_signals():
        # Imports make many objects and little garbage; collecting over them slows short commands.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        status, cause = _attempt()
    print(f"error: {cause}", file=sys.stderr)
    sys.exit(status)


def _attempt() -> tuple[int, object]:
    """Exits, unless the command fails in a way that is no fault of the program."""
    from foundation.errors import InputError

    try:
        try:
            sys.exit(app())
        finally:
            _flush_output()
    except InputError as error:
        return BAD_INPUT, error
    except MemoryError:
        return FAILED, "out of memory"
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        about_a_path = FileNotFoundError | FileExistsError | PermissionError
        about_a_folder = IsADirectoryError | NotADirectoryError
        status = BAD_INPUT if isinstance(error, about_a_path | about_a_folder) else FAILED
        return status, f"{place}{error.strerror or error}"


def _flush_output() -> None:
    try:
        print(end="", flush=True)
    except OSError as error:
        # Python would try again on exit, and print the failure in its own way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise OSError(error.errno, error.strerror, "standard output") from None


if __name__ == "__main__":
    main()
