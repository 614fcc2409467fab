"""A dict as a config file. Only the program knows which keys there are."""

import fcntl
import hashlib
import os
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping

import numpy as np
import numpy.typing as npt
import tomli_w

from ._program import Error

FILE_KEYS = ("read", "expect")


@contextmanager
def written(config: Mapping[str, Any], folder: Path) -> Iterator[Path]:
    """Gives the file of a config whose paths start at folder. No other call can change it meanwhile."""
    arrays = folder / ".clbatch" / "arrays"
    arrays.mkdir(parents=True, exist_ok=True)
    with open(arrays / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Error([f"another run is using {folder}; wait for it, or give this one a folder of its own"]) from None
        path = folder / ".clbatch.toml"
        path.write_text(tomli_w.dumps(plain(config, arrays, ())), encoding="utf-8")
        yield path


def plain(value: Any, arrays: Path, keys: tuple[str, ...]) -> Any:
    """Turns the value under those keys into one that TOML has."""
    if isinstance(value, Mapping):
        return {key: plain(item, arrays, (*keys, key)) for key, item in value.items() if item is not None}
    if isinstance(value, np.ndarray) and keys[-1] in FILE_KEYS:
        name = hashlib.sha256(repr(keys).encode()).hexdigest()[:16] + ".npy"
        save(value, arrays / name, ".".join(keys))
        return f".clbatch/arrays/{name}"
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, (list, tuple, range)):
        return [plain(item, arrays, (*keys, label(item, index, keys))) for index, item in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value


def label(item: Any, index: int, keys: tuple[str, ...]) -> str:
    """A job is known by its name, so that its arrays keep their files when the list changes."""
    if keys == ("job",) and isinstance(item, Mapping):
        return str(item.get("name", ""))
    return str(index)


def save(array: npt.NDArray[Any], path: Path, key: str) -> None:
    """Leaves a file that has the array untouched, so that its tasks stay cached."""
    if array.dtype.hasobject or isinstance(array, np.ma.MaskedArray):
        raise Error([f"{key}: an array of objects, or with a mask, is not plain numbers; use astype or filled"])
    if path.exists() and is_same(array, np.load(path, mmap_mode="r")):
        return
    draft = path.with_suffix(".draft")
    with open(draft, "wb") as file:
        np.save(file, array)
    draft.replace(path)


def is_same(a: npt.NDArray[Any], b: npt.NDArray[Any]) -> bool:
    """Compares bytes, which tells -0.0 from 0.0 and finds a NaN equal to itself, a piece at a time."""
    if a.dtype != b.dtype or a.shape != b.shape:
        return False
    pieces = np.nditer([a, b], flags=["external_loop", "buffered", "zerosize_ok"], buffersize=1 << 16)
    return all(x.tobytes() == y.tobytes() for x, y in pieces)
