"""Keeps README.md and docs/ true to the code.

The commands of getting-started.md are run by cli/test_tutorials.py, and the trees of priors.md are
built by experiments/config/test_constraints.py.
"""

import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import typer

import pdseg
from pdseg.cli.main import app
from pdseg.core import splitting
from pdseg.core.training.stage import Stage
from pdseg.data_scripts.layers import open_stack
from pdseg.data_scripts.masks import read_mask
from pdseg.data_scripts.outputs.figures import write_points
from pdseg.experiments.config.schema import RunConfig
from tests.cli.scenes import flood

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
COMMANDS = typer.main.get_command(app).commands
DESCRIBED_WITH = {"predict": "segment", "resume": "run", "list": "run", "report": "sweep"}


def text(*pages):
    return "\n".join(page.read_text("utf-8") for page in pages)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", text(page), flags=re.DOTALL)


def words_in_code(*pages):
    spans = re.findall(r"```.*?```|`.*?`", text(*pages), re.DOTALL)
    return set(re.findall(r"[\w-]+", " ".join(spans)))


def links(page):
    """The file and the anchor of each relative link."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in targets]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    broken = [
        (file, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_every_page_is_two_clicks_from_the_readme():
    first = {file for file, _ in links(PAGES[0])} & set(PAGES)
    second = {file for page in first for file, _ in links(page)}
    assert not set(DOCS.rglob("*.md")) - first - second


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_has_every_flag(name):
    command, inner = COMMANDS[name], getattr(COMMANDS[name], "commands", {})
    parameters = [each for part in (command, *inner.values()) for each in part.params]
    flags = {flag for each in parameters for flag in each.opts if flag.startswith("-")}
    page = DOCS / "reference" / f"{DESCRIBED_WITH.get(name, name)}.md"
    assert not {name, *inner, *flags} - words_in_code(page)


def test_the_reference_has_every_config_key():
    keys = {*RunConfig.model_fields, *(field.name for field in fields(Stage))}
    assert not keys - words_in_code(DOCS / "reference" / "config.md")


@pytest.mark.parametrize("module", [pdseg, pdseg.sets, pdseg.networks, splitting])
def test_the_python_pages_have_every_public_name(module):
    assert not set(module.__all__) - words_in_code(*(DOCS / "python").glob("*.md"))


def run_blocks(page):
    """In order, so that each may use the names of those before it."""
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, name_of(page), "exec"), names)
    return names


ON_THEIR_OWN = ("docs/extending.md", "docs/python/README.md", "docs/reference/sweep.md")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and name_of(page) not in ON_THEIR_OWN],
    ids=name_of,
)
def test_python_blocks_run(page):
    """Those of sweep.md need Slurm, and the other two pages have tests below."""
    assert run_blocks(page)


def test_the_python_overview_runs(tmp_path, monkeypatch):
    pytest.importorskip("pyogrio")
    monkeypatch.chdir(tmp_path)
    flood()
    grid = open_stack(["after.tif"]).grid
    write_points("flooded.gpkg", np.array([[3, 4]]), grid, {"label": ["flood"]})
    names = run_blocks(DOCS / "python" / "README.md")
    mask = names["result"].mask
    assert mask[10:30, 20:45].mean() > 0.9 and mask.mean() < 0.2
    assert (names["probabilities"].argmax(0).numpy() == mask).all()
    assert read_mask("darker.tif")[1] == grid


EXTENDED = """
import numpy as np, torch, pdseg
from tests.runs import setup_of
from pdseg.data_scripts.masks import read_mask, write_mask

setup = setup_of("smooth", "network=linear", "constraints.ceiling.level=1")
assert (pdseg.__file__.startswith(str(here)), setup.config.simulate["clicks"]) == (True, 5)
assert setup.model.network.kernel_size == (3, 3) and setup.model.halo is not None
(ceiling,) = (part for part in setup.job.problem[0].priors[1].parts if hasattr(part, "level"))
assert ceiling.project(torch.tensor([0.5, 2.0])).tolist() == [0.5, 1]
write_mask("a.grid", np.eye(3, 5))
assert (read_mask("a.grid")[0] == np.eye(3, 5)).all()
"""


def test_each_extension_works_where_its_first_line_puts_it(tmp_path):
    """In a copy of the package, since a set stays known to the process that has imported it."""
    page, copy = DOCS / "extending.md", tmp_path / "pdseg"
    shutil.copytree(ROOT / "pdseg", copy)
    for block in (*blocks(page, "python"), *blocks(page, "yaml")):
        path, _, content = block.removeprefix("# ").partition("\n")
        (copy / path).write_text(content, "utf-8")
    start = f"import sys; here = {str(tmp_path)!r}; sys.path[:0] = [here, {str(ROOT)!r}]"
    subprocess.run([sys.executable, "-c", start + EXTENDED], cwd=tmp_path, check=True)
