"""The outputs that a `segment` run has yet to write, so that `pdseg resume` can write them.

They are noted in the user's own cache folder. A run folder may be a stranger's, so nothing in it
may name a place to write to.
"""

import hashlib
import json
import shlex
from contextlib import suppress
from pathlib import Path

from pdseg.data_scripts.datasets.store import cache_folder
from pdseg.data_scripts.outputs.atomic import write_bytes
from pdseg.experiments.config.components import complete
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.segment.images import is_folder
from pdseg.experiments.segment.outputs import Outputs


def note(folder: Path, config: RunConfig, outputs: Outputs) -> None:
    if not (paths := {kind: str(path.absolute()) for kind, path in outputs.named().items()}):
        return
    with suppress(OSError):  # `resume` then prints the command instead
        (record := _record(folder, config)).parent.mkdir(parents=True, exist_ok=True)
        write_bytes(record, json.dumps({"paths": paths, "force": outputs.force}).encode())


def noted(folder: Path, config: RunConfig) -> Outputs | None:
    """`--force` holds only while no output has changed since it was given."""
    if not (record := _record(folder, config)).is_file():
        return None
    content, since = json.loads(record.read_text()), record.stat().st_mtime_ns
    paths = {kind: Path(path) for kind, path in content["paths"].items()}
    files = [file for path in paths.values() for file in (path, *path.glob("*")) if file.exists()]
    force = content["force"] and all(file.stat().st_ctime_ns <= since for file in files)
    return Outputs(paths["mask"], paths.get("probabilities"), paths.get("polygons"), force)


def forget(folder: Path, config: RunConfig) -> None:
    with suppress(OSError):
        _record(folder, config).unlink()


def predict_command(folder: Path, config: RunConfig) -> str:
    """The command that maps a run's own images, for the user to read and to run."""
    dataset = complete("dataset", config.dataset)
    words = ["pdseg", "predict", str(folder), *dataset["inputs"]]
    for flag, key in (("before", "before"), ("categorical", "categorical"), ("box", "boxes")):
        words += [f"--{flag}={value}" for value in dataset[key]]
    for key in ("within", "grid", "axes", "nodata"):
        words += [f"--{key}={dataset[key]}"] * (dataset[key] is not None)
    if spacing := dataset["spacing"]:
        words.append(f"--spacing={','.join(map(str, spacing[::-1]))}{dataset['unit'] or ''}")
    return shlex.join([*words, "-o", "masks" if is_folder(dataset["inputs"]) else "mask.tif"])


def _record(folder: Path, config: RunConfig) -> Path:
    run = json.dumps([str(folder.resolve()), config.dataset], sort_keys=True)
    return cache_folder() / "pending" / f"{hashlib.sha256(run.encode()).hexdigest()[:32]}.json"
