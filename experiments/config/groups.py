"""The config groups, and the files that each offers: pdseg's own and the user's."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from pdseg.core.errors import InputError, unknown

SHIPPED = Path(str(files("pdseg.conf")))
GROUPS = (
    "experiment",
    "preset",
    "dataset",
    "simulate",
    "network",
    "features",
    "constraints",
    "guess",
    "objective",
    "enforcement",
    "schedule",
    "optimizer",
    "baseline",
)


def options(group: str, folders: Sequence[Path] = ()) -> dict[str, Path]:
    """The files of a config group by name. pdseg's own come first, as in Hydra's search."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"the config folder {folder} does not exist")
    found: dict[str, Path] = {}
    for folder in (SHIPPED, *folders):
        for path in sorted((folder / group).glob("*.yaml")):
            if path.stem in found and not path.samefile(found[path.stem]):
                raise InputError(f"{path} has the name of another {group}; rename it")
            found[path.stem] = path
    return found


def choose(group: str, name: str, folders: Sequence[Path] = ()) -> Path:
    """The file of one option."""
    known = options(group, folders)
    if name in known:
        return known[name]
    for folder in folders:
        for path in (folder / group).glob("*"):
            if path.stem == name:
                raise InputError(f"Hydra reads only .yaml files; rename {path} to {name}.yaml")
    raise unknown(group, name, known)


def summary(path: Path) -> str:
    """A config file's first comment."""
    comments = (line for line in path.read_text("utf-8-sig").splitlines() if line.startswith("#"))
    return next((line.lstrip("# ") for line in comments if "@package" not in line), "")
