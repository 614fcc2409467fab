"""What a run gave, as its manifests list it."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence, overload

import numpy as np
import numpy.typing as npt

from ._config import written
from ._process import execute
from ._program import Error


class Result:
    """One task's result. `record` is its line of the manifest."""

    def __init__(self, job: "Job", record: dict[str, Any]) -> None:
        self._job = job
        self.record = record
        self.task: str = record["task"]
        self.each: dict[str, Any] = record.get("each") or {}
        self.outputs = [job.folder / name for name in record["outputs"]]
        self.buffers: dict[str, Path] = {name: job.folder / file for name, file in record.get("buffers", {}).items()}

    def __repr__(self) -> str:
        return f"<clbatch.Result {self.task}: {', '.join(self.record['outputs'])}>"

    def load(self, buffer: str, *, mmap: bool = False, **keys: Any) -> npt.NDArray[Any]:
        """Reads a buffer's file, in any format. With mmap, it is mapped, and read as it is used.

        keys are a buffer's keys for reading, such as `slice`, or the `type` and `shape` that a raw file lacks.
        """
        if buffer not in self.buffers:
            raise KeyError(f"{self.task} wrote no buffer {buffer!r}, only {', '.join(self.buffers) or 'none'}")
        path = self.buffers[buffer]
        self._check_current(path)
        if path.suffix == ".npy" and not keys:
            array = read_npy(path, mmap)
        else:
            array = convert(path, keys, mmap)
        self._check_current(path)
        return array

    def _check_current(self, path: Path) -> None:
        """A later run may have put another result in its place. A manifest is written after its files."""
        if not path.exists() or path.stat().st_ctime_ns > self._job._listed_ns:
            raise Error([f"{path} was replaced or removed after this run; run again, or put the variable in its name"])


def read_npy(path: Path, mmap: bool) -> npt.NDArray[Any]:
    array: npt.NDArray[Any] = np.load(path, mmap_mode="r" if mmap else None)
    return array


def convert(path: Path, keys: Mapping[str, Any], mmap: bool) -> npt.NDArray[Any]:
    """Has the program read a file, with a job that has no steps."""
    literal = str(path).replace("{", "{{").replace("}", "}}")
    job = {"name": "load", "buffers": {"array": {**keys, "read": literal, "write": "array.npy"}}}
    with tempfile.TemporaryDirectory(prefix="clbatch-") as folder, written({"job": [job]}, Path(folder)) as config:
        code, summary = execute(config, [], progress=False)
        if code != 0:
            own_job = f'{config}: job "load": buffer "array": '
            messages = [failure["error"].removeprefix(own_job) for failure in summary["failures"]]
            raise Error(messages or [summary.get("error", "the reading was stopped")], code)
        return read_npy(Path(folder, "results/load/array.npy"), mmap)


class Job(Sequence[Result]):
    """The results of one job, in task order. Its tables are in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lines: list[bytes] = []
        self._listed_ns = 0
        try:
            with open(folder / "manifest.jsonl", "rb") as manifest:
                self._listed_ns = os.fstat(manifest.fileno()).st_ctime_ns
                self._lines = manifest.readlines()
        except FileNotFoundError:
            pass  # no task has a result

    def __len__(self) -> int:
        return len(self._lines)

    @overload
    def __getitem__(self, index: int) -> Result: ...

    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...

    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        if isinstance(index, slice):
            return [Result(self, json.loads(line)) for line in self._lines[index]]
        return Result(self, json.loads(self._lines[index]))

    def __repr__(self) -> str:
        return f"<clbatch.Job: {len(self)} results in {self.folder}>"


class Run(Mapping[str, Job]):
    """The jobs of a run, by name. `summary` is what `clbatch run --json` prints."""

    def __init__(self, jobs: Mapping[str, Job], summary: dict[str, Any]) -> None:
        self._jobs = dict(jobs)
        self.summary = summary

    def __getitem__(self, name: str) -> Job:
        if name not in self._jobs:
            raise KeyError(f"the run has no job {name!r}, only {', '.join(self._jobs)}")
        return self._jobs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._jobs)

    def __len__(self) -> int:
        return len(self._jobs)

    def __repr__(self) -> str:
        counts = ", ".join(f"{self.summary[state]} {state}" for state in ("done", "cached", "failed", "blocked"))
        return f"<clbatch.Run of {', '.join(self._jobs)}: {counts}>"
