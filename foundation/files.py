"""Writing files so that nothing is lost and nothing half-written passes for a result."""

import errno
import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foundation.errors import InputError

_SCRATCH = re.compile(r"\.partial-[0-9a-f]{8}")
_LOCK = ".lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_found_free: set[Path] = set()
"""Paths that `refuse_overwrite` passed only because nothing was there."""


def refuse_overwrite(path: Path, force: bool) -> None:
    """Call before the work starts, so that the user does not wait for the refusal.

    Without `force`, `publish` also refuses a file that someone else puts there in the meantime.
    """
    if force:
        _found_free.discard(path.absolute())
    elif os.path.lexists(path):
        raise InputError("already exists; choose another name, or pass --force to replace it", path)
    else:
        _found_free.add(path.absolute())


def publish(finished: Path, path: Path) -> None:
    """Give a finished file its name, in one step."""
    if path.absolute() not in _found_free:
        finished.replace(path)
        return
    _found_free.discard(path.absolute())
    try:
        _take_name(finished, path)
    except FileExistsError:
        cause = "was written by another command meanwhile; choose another name, or pass --force"
        raise InputError(cause, path) from None


def _take_name(finished: Path, path: Path) -> None:
    try:
        path.hardlink_to(finished)
    except OSError:
        # FAT and some network shares have no links. A name that is taken fails here too.
        path.touch(exist_ok=False)
        finished.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same name, which becomes `path` only on success."""
    if path.is_dir():
        raise InputError("is a folder; name a file", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent, stands_for=path) as folder:
        yield folder / path.name
        publish(folder / path.name, path)


@contextmanager
def scratch_folder(parent: Path | None = None, stands_for: Path | None = None) -> Iterator[Path]:
    """A private folder in `parent`, or in the system's temporary folder, that goes at the end.

    If its process is killed, the next one to make such a folder there removes it. A failure to
    write in it is reported as one to write `stands_for`, or else `parent`.
    """
    parent = parent or Path(tempfile.gettempdir())
    clear_abandoned(parent)
    try:
        with _unused_name(parent) as folder:
            folder.mkdir(0o700)
            yield folder
    except OSError as error:
        # Arrow and Polars give the number, if at all, in a text of their own.
        code = error.errno or next((c for c in _NO_ROOM if os.strerror(c) in str(error)), 0)
        if _SCRATCH.search(str(error.filename)) or (code in _NO_ROOM and not error.filename):
            raise OSError(code, os.strerror(code), str(stands_for or parent)) from error
        raise


@contextmanager
def _unused_name(parent: Path) -> Iterator[Path]:
    """A lock shows that the name is in use. It is on a file, as NFS shares no locks on folders."""
    while True:
        lock = parent / f".partial-{os.urandom(4).hex()}{_LOCK}"
        with lock.open("x") as held:
            try:
                with suppress(OSError):  # Where there are no locks, nobody clears anything.
                    fcntl.flock(held, fcntl.LOCK_EX)
                # Until it was locked, another process could take it for abandoned.
                if lock.exists():
                    yield lock.with_suffix("")
                    return
            finally:
                _remove_scratch(lock)


def is_scratch(folder: Path) -> bool:
    return bool(_SCRATCH.fullmatch(folder.name))


def clear_abandoned(parent: Path) -> None:
    """Remove the scratch folders in `parent` whose processes are gone."""
    if is_scratch(parent):
        return  # It goes as a whole, and listing it for each of thousands of files is slow.
    for lock in parent.glob(f".partial-*{_LOCK}"):
        if is_scratch(lock.with_suffix("")):
            with suppress(OSError), lock.open("r+") as held:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove_scratch(lock)


def _remove_scratch(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    lock.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other writers out. The lock ends with the process, however that ends."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("another run is writing to this folder", folder) from None
        clear_abandoned(folder)
        yield
    finally:
        os.close(descriptor)
