"""The model file: an npz archive of plain arrays and one JSON header. It holds no pickle."""

import contextlib
import json
import os
import secrets
import sys
import uuid
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import numpy as np

FORMAT, VERSION = "adaerror_surprise model", 2

DAMAGE = (ValueError, LookupError, TypeError, AttributeError)  # What wrong contents lead to.

FilePath = str | os.PathLike[str]

_DRAFT = ".adaerror-{}.tmp"
_AS_TEXT = {"$decimal": Decimal, "$uuid": uuid.UUID}  # Ids that JSON has no form for.


class LaterRelease(Exception):
    """A file holds something that only a later release has."""


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """Write a file that takes the place of `path` only once it is whole."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not (target.is_file() or target.is_dir()):  # Such as /dev/stdout.
        with target.open("wb") as stream:
            yield stream
        return
    draft = target.with_name(_DRAFT.format(secrets.token_hex(6)))
    try:
        _clear_dead_drafts(target.parent)
        with contextlib.ExitStack() as until_renamed:
            with draft.open("xb") as file:
                _lock(until_renamed, draft)
                if target.is_file():
                    draft.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _lock(stack: contextlib.ExitStack, draft: Path) -> bool:
    """Return whether nobody else has the draft. A lock ends with its process, however that ends."""
    if sys.platform == "win32":  # There an open file cannot be deleted anyway.
        return True
    import fcntl

    try:
        fcntl.flock(stack.enter_context(draft.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _clear_dead_drafts(folder: Path) -> None:
    """A killed save leaves a draft with users' data. An empty one may not be locked yet."""
    for draft in folder.glob(_DRAFT.format("*")):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if draft.stat().st_size and _lock(stack, draft):
                draft.unlink()


def is_model_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1000)  # The header comes first, so a truncated model still shows it.
    return start.startswith(b"PK") and f'"{FORMAT}"'.encode() in start


def check_holds_only_a_model(path: FilePath) -> None:
    """Refuse a path at which saving a model would destroy anything else."""
    target = Path(path).expanduser()
    if target.is_file() and target.stat().st_size and not is_model_file(target):
        raise ValueError(
            f"{path} is not a model file, and would be overwritten. Delete it, or use another path."
        )


@contextlib.contextmanager
def new_folder(path: FilePath) -> Iterator[Path]:
    """Fill a folder that holds nothing yet, and then mark it as whole."""
    folder = Path(path).expanduser().resolve()
    if "://" in str(path):
        raise ValueError(f"Only a folder can be written, not the URL {path}.")
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise ValueError(f"{path} is not empty. Give a new folder, so that nothing is overwritten.")
    yield folder
    (folder / "_SUCCESS").touch()


def write(path: FilePath, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **header}, default=plain)
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read(
    path: FilePath, form: str = FORMAT, what: str = "a model file made by `save`"
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with Path(path).expanduser().open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                header = json.loads(archive["header"].tobytes(), object_hook=_from_text)
                is_ours, version = header["format"] == form, int(header["version"])
                arrays = dict(archive) if is_ours and version <= VERSION else {}
        except Exception:  # NumPy parses an array's header as Python, and may raise anything.
            is_ours = False
    if not is_ours:
        raise ValueError(f"{path} is not {what}, or is truncated or damaged.")
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {VERSION}. "
            "Upgrade adaerror_surprise."
        )
    del arrays["header"]
    return header, arrays


def plain(value: object) -> object:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    for tag, kind in _AS_TEXT.items():
        if isinstance(value, kind):
            return {tag: str(value)}
    raise ValueError(
        f"{value!r} cannot be saved. Ids must be text, numbers, UUIDs, or tuples of those; "
        f"this is a {type(value).__name__}."
    )


def _from_text(found: dict[str, Any]) -> object:
    return next((kind(found[tag]) for tag, kind in _AS_TEXT.items() if tag in found), found)
