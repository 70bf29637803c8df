"""report.html, with its pictures inside, and the same tables as results.md and summary.csv."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pdseg
from pdseg.data_scripts import catalogue
from pdseg.data_scripts.outputs.atomic import write_bytes
from pdseg.experiments import run_folder
from pdseg.experiments.reporting.pages import image_uri, render
from pdseg.experiments.reproduce.claims import CLAIMS
from pdseg.experiments.reproduce.sections import SECTIONS
from pdseg.experiments.reproduce.study import STAND_INS, Study
from pdseg.experiments.reproduce.tables import Table, tables
from pdseg.experiments.sweeps.comparison import printable
from pdseg.experiments.sweeps.plots import plain, png
from pdseg.experiments.sweeps.report import SUMMARY, check_ours, summary

MARK = ".pdseg-reproduce"
MARKDOWN = "results.md"
FIGURES = "figures"


def check_folder(folder: Path) -> None:
    check_ours(folder, MARK, MARKDOWN, FIGURES)


def write_report(folder: Path, studies: Mapping[str, Study], overrides: Sequence[str]) -> Table:
    """Return the table of the claims. `folder` has passed `check_folder`."""
    (folder / MARK).touch()
    claims = [["claim", "verdict", "numbers", "rule"]]
    for claim in CLAIMS:
        verdict, numbers = claim.judge(studies.get(claim.section))
        claims.append([f"{claim.name} {claim.text}", verdict, numbers, claim.rule])
    sections = [_section(name, studies.get(name)) for name in SECTIONS]
    setting = _setting(studies, overrides)
    results = [run for study in studies.values() for run in study.results.values()]
    run_folder.write_text(folder / SUMMARY, summary(results, folder))
    run_folder.write_text(folder / MARKDOWN, _markdown(setting, claims, sections))
    for name, section in zip(SECTIONS, sections, strict=True):
        if name in studies:
            _draw(name, studies[name], section, folder / FIGURES)
    page = render("reproduce.html", setting=setting, claims=claims, sections=sections)
    run_folder.write_text(folder / run_folder.REPORT, page)
    return claims


def _setting(studies: Mapping[str, Study], overrides: Sequence[str]) -> str:
    presets = {run.config.preset for study in studies.values() for run in study.runs.values()}
    threads = {
        str(run.measures["threads"])
        for study in studies.values()
        for run in study.results.values()
        if "threads" in run.measures
    }
    sentences = [
        f"Made by pdseg {pdseg.__version__} with {', '.join(overrides) or 'its defaults'}."
    ]
    if "smoke" in presets:
        sentences.append(
            "Smoke runs take only a few steps, so their scores and verdicts mean nothing."
        )
    if "default" in presets:
        sentences.append("The recipes are pdseg's own; preset=paper has those of the papers.")
    sentences.append(
        "Scores are of class 1, from the last step, as mean ± standard deviation over a row's "
        "runs: its seeds or its photos. Seconds leave out the program's start"
        + (f", on {' or '.join(sorted(threads))} thread(s) a run." if threads else ".")
    )
    return " ".join(sentences)


def _section(name: str, study: Study | None) -> dict[str, Any]:
    section = SECTIONS[name]
    shown = {"title": section.title, "text": section.text, "figures": [], "credits": []}
    if study is None:
        return shown | {"tables": {}, "notes": [f"Not run: `pdseg reproduce {name}` runs it."]}
    notes = [
        f"The data set {dataset} could not be had"
        + (f", so the simulated {STAND_INS[dataset]} stands in" if dataset in STAND_INS else "")
        + f". The reason: {reason}."
        for dataset, reason in study.absent.items()
    ]
    errors = Counter(run.error for run in study.results.values() if run.error)
    notes += [f"{count} run(s) failed: {error}" for error, count in errors.items()]
    used = (name for name in map(str, study.values_of("dataset")) if name not in study.absent)
    credits = [f"{n}: {catalogue.entry(n).credit}." for n in used if n in catalogue.CATALOGUE]
    return shown | {"tables": tables(study, section.columns), "notes": notes, "credits": credits}


def _draw(name: str, study: Study, section: dict[str, Any], folder: Path) -> None:
    """Add the figures to `section`, and save each as a file too."""
    for old in folder.glob(f"{name}-?.png"):
        old.unlink()
    if not any(run.status == "done" for run in study.results.values()):
        return
    try:
        for number, (caption, figure) in enumerate(SECTIONS[name].figures(study), 1):
            # In the picture, so that a copy of it still names its data.
            figure.suptitle(plain(caption), x=0.01, ha="left", fontsize=10, wrap=True)
            content = png(figure)
            section["figures"].append((caption, image_uri(content)))
            folder.mkdir(exist_ok=True)
            write_bytes(folder / f"{name}-{number}.png", content)
    except Exception as error:  # such as data that has gone since; the tables still stand
        section["notes"].append(f"A figure could not be drawn: {type(error).__name__}: {error}")


def _markdown(setting: str, claims: Table, sections: Sequence[Mapping[str, Any]]) -> str:
    blocks = ["# Results", _escaped(setting), "## The claims", _markdown_table(claims)]
    for section in sections:
        blocks += [f"## {section['title']}", section["text"], *map(_escaped, section["notes"])]
        for title, table in section["tables"].items():
            blocks += [f"{title}:"] * (len(section["tables"]) > 1) + [_markdown_table(table)]
    return "\n\n".join(blocks) + "\n"


def _markdown_table(table: Table) -> str:
    lines = [f"| {' | '.join(map(_escaped, row))} |" for row in table]
    return "\n".join([lines[0], "|---" * len(table[0]) + "|", *lines[1:]])


def _escaped(text: str) -> str:
    return re.sub(r"([\\|<\[*])", r"\\\1", printable(text))
