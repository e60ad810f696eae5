"""Writes outputs so that they appear whole or not at all, and never in place of an input.

An output is written in a hidden scratch folder beside its place, and moved when it is complete.
The folder is locked while it is in use, so a later run can clear what a killed one has left.
"""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from evsnn_core.errors import OutputError

SCRATCH_PREFIX = ".evsnn-partial-"
_DRAFTS = "drafts"
_LOCK_FILE = "lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_active_scratch_directories: set[Path] = set()


@contextmanager
def staged(path: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Give a scratch path with the same suffix, and move it to `path` if the block succeeds.

    A folder's files move in the order of their names, and replace all that were there.
    """
    suffix = path.suffix
    path = Path(os.path.realpath(path))
    # An existing folder is kept, since it may be a mount point or someone's working folder.
    home = path if path.is_dir() else path.parent
    for directory_path in {home, path.parent}:
        _clear_abandoned(directory_path)
    replaced = _existing_at(path)
    check_spared(inputs, replaced)
    if replaced and not overwrite:
        raise OutputError(f"{path} exists; choose another name or pass --overwrite")
    with _scratch(home, path) as scratch:
        draft = scratch / f"draft{suffix}"
        yield draft
        if path.is_dir() and draft.is_dir():
            _refill(path, replaced, draft)
        else:
            draft.replace(path)


@contextmanager
def staged_folder(
    path: Path, names: Collection[str], overwrite: bool, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Give a scratch folder for files of these names. Other files in `path` are left alone."""
    _clear_abandoned(path)
    replaced = [path / name for name in names if (path / name).exists()]
    check_spared(inputs, replaced)
    if replaced and not overwrite:
        raise OutputError(f"{replaced[0]} exists; choose another folder or pass --overwrite")
    with _scratch(path, path) as scratch:
        yield scratch
        for name in names:
            (scratch / name).replace(path / name)


def check_spared(inputs: Iterable[Path], replaced: Iterable[Path]) -> None:
    """Refuse to replace a file that is one of `inputs` under any name or link."""
    by_identity = {_identity(path): path for path in replaced if path.exists()}
    if not by_identity:
        return  # Listing the inputs may be slow.
    for source in inputs:
        if source.exists() and (path := by_identity.get(_identity(source))):
            raise OutputError(
                f"writing {path} would destroy the input {source} itself; choose another output"
            )


def discard_partial_outputs() -> None:
    """Remove this process's scratch directories, before an exit that does not unwind the stack."""
    for directory in list(_active_scratch_directories):
        shutil.rmtree(directory, ignore_errors=True)


def _existing_at(path: Path) -> list[Path]:
    """List what an output at `path` would replace: a folder's contents, or a file."""
    if path.is_dir():
        return list(path.iterdir())
    return [path] if path.exists() else []


def _refill(directory_path: Path, old_contents: list[Path], draft: Path) -> None:
    for old in sorted(old_contents, reverse=True):
        if old.is_file():
            old.unlink()
    for new in sorted(draft.iterdir()):
        new.replace(directory_path / new.name)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _create_lock(directory: Path) -> FileLock:
    """Entering it raises OSError if it is held. The system releases it however the process ends."""
    return FileLock(directory / _LOCK_FILE, timeout=0, thread_local=False)


@contextmanager
def _scratch(home: Path, output: Path) -> Iterator[Path]:
    """Give an empty folder in `home`, and remove it afterwards. Errors name the `output`."""
    try:
        home.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            directory_path = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=home))
            _active_scratch_directories.add(directory_path)
            stack.callback(_active_scratch_directories.discard, directory_path)
            stack.callback(shutil.rmtree, directory_path, ignore_errors=True)
            # On a filesystem without locks, `_clear_abandoned` cannot lock or remove it either.
            with suppress(OSError, NotImplementedError):
                stack.enter_context(_create_lock(directory_path))
            (directory_path / _DRAFTS).mkdir()
            yield directory_path / _DRAFTS
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise OutputError(f"cannot write {output}: {os.strerror(error.errno)}") from error


def _clear_abandoned(home: Path) -> None:
    """Remove the scratch folders that no running process has locked.

    One without a drafts folder is spared, since its process may be about to lock it.
    """
    for drafts in list(home.glob(f"{SCRATCH_PREFIX}*/{_DRAFTS}")):
        if drafts.parent.is_symlink():
            continue
        with suppress(OSError, NotImplementedError):
            with _create_lock(drafts.parent):
                pass  # Released before the removal, since Windows cannot delete an open file.
            shutil.rmtree(drafts.parent)
