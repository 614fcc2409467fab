"""Running a config."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, Mapping

import numpy as np

from ._config import written
from ._process import execute
from ._program import AnyPath, Error, ask
from ._results import Job, Run

EXIT_FAILED = 1


def run(
    config: AnyPath | Mapping[str, Any], *, set: Mapping[str, Any] | None = None,
    force: bool = False, progress: bool = True, folder: AnyPath | None = None,
) -> Run:
    """Runs the tasks whose results are not up to date, and gives all results. A failure raises Error.

    config is a TOML file, or a dict with the same keys, in which `read` and `expect` may be NumPy
    arrays. A dict's paths start at folder, by default the current one. set overrides `vars`: as in the
    TOML, a string is an expression. force ignores earlier results.
    """
    flags = [f"--set={name}={expression(value)}" for name, value in (set or {}).items()]
    if force:
        flags.append("--force")
    if isinstance(config, Mapping):
        with written(config, Path(folder or ".").absolute()) as path:
            return run_file(path, flags, progress)
    if folder is not None:
        raise TypeError("folder is for a dict: a config file's paths start at its own folder")
    return run_file(Path(config).absolute(), flags, progress)


def expression(value: Any) -> str:
    return value if isinstance(value, str) else literal(value)


def literal(value: Any) -> str:
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, (list, tuple, range)):
        return f"[{', '.join(map(literal, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value)  # JSON has no inf or nan


def run_file(config: Path, flags: list[str], progress: bool) -> Run:
    code, summary = execute(config, flags, progress)
    if summary.get("error"):
        raise Error([summary["error"]], code)
    if code not in (0, EXIT_FAILED):
        raise Error([f"the run was stopped, with code {code}"], code)
    listed = ask("status", f"--config={config}")["jobs"]
    results = Run({job["name"]: Job(Path(job["results"])) for job in listed}, summary)
    if code == EXIT_FAILED:
        raise Error(causes(summary) or [job["error"] for job in listed if "error" in job], code, results)
    return results


def causes(summary: Mapping[str, Any]) -> list[str]:
    """Gives each distinct message once, with a task that had it."""
    counts: Counter[str] = Counter()
    first: dict[str, str] = {}
    for failure in summary["failures"]:
        headline = failure["error"].partition("\n")[0]  # only one task of many has the build log
        counts[headline] += 1
        if headline not in first or "\n" in failure["error"]:
            first[headline] = f"{failure['task']}: {failure['error']}"
    return [
        text if counts[headline] == 1 else f"{text}\n({counts[headline]} tasks failed in this way)"
        for headline, text in first.items()
    ]
