"""The list of files that interop.py saves, with what each must read as."""
import sys
from pathlib import Path

import numpy as np

folder = Path(sys.argv[2])
rng = np.random.default_rng(1)
cases = []
TYPES = "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()


def random(code, *shape):
    if np.dtype(code).kind == "f":
        return np.asarray(rng.normal(0, 100, shape)).astype(code)
    info = np.iinfo(code)
    return rng.integers(info.min, info.max, shape, code, endpoint=True)


def reads(name, want, **keys):
    """Notes the case, and returns the path to save it at."""
    np.save(folder / f"{name}.want.npy", want.astype(want.dtype.newbyteorder("<"), order="C", copy=False))
    cases.append({"Name": name, **keys})
    return folder / name


def refused(name, message, **keys):
    cases.append({"Name": name, "Refused": message, **keys})
    return folder / name
