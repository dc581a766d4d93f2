"""The model file: an npz archive of plain arrays and one JSON header. It holds no pickle."""

import contextlib
import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

FORMAT, VERSION = "adaerror_surprise model", 2

DAMAGE = (ValueError, LookupError, TypeError, AttributeError)  # What wrong contents lead to.

FilePath = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """Write a file that takes the place of `path` only once it is whole."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not (target.is_file() or target.is_dir()):  # Such as /dev/stdout.
        with target.open("wb") as stream:
            yield stream
        return
    draft = target.with_name(f".adaerror-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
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
    text = json.dumps({"format": FORMAT, "version": VERSION, **header}, default=_plain)
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read(
    path: FilePath, form: str = FORMAT, what: str = "a model file made by `save`"
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with Path(path).expanduser().open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                header = json.loads(archive["header"].tobytes())
                is_ours, version = header["format"] == form, int(header["version"])
                arrays = dict(archive) if is_ours and version <= VERSION else {}
        except (*DAMAGE, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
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


def _plain(value: object) -> object:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise ValueError(
        f"{value!r} cannot be saved. Ids must be text, numbers, or tuples of those; "
        f"this is a {type(value).__name__}."
    )
