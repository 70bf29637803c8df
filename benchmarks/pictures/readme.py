"""Draws the README's picture from a default run: python -m benchmarks.pictures.readme"""

from matplotlib.figure import Figure

from pdseg.experiments import scoring
from pdseg.experiments.reporting.maps import pictures
from tests.runs import setup_of


def main():
    setup = setup_of("hyperspectral")
    trainer, (case,) = setup.trainer(), setup.job.tests
    list(trainer)
    probabilities = trainer.probabilities(case.sample).cpu()
    mask = scoring.mask_of(probabilities, case.sample)
    maps = pictures(case.scene, mask.numpy(), probabilities.numpy())
    titles = {
        "Before": "Before",
        "After": "After (simulated), with 20 clicks",
        "Prediction": "pdseg's map of change",
        "Truth": "Truth",
    }
    figure = Figure((10, 2.75), layout="constrained")
    for axes, (key, title) in zip(figure.subplots(1, 4), titles.items(), strict=True):
        axes.imshow(maps[key], interpolation="nearest")
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
        if key == "After":
            rows, columns = (case.sample.labels == 1).nonzero().T
            axes.scatter(columns, rows, 22, "red", edgecolors="white", linewidths=0.7)
    figure.savefig("docs/pictures/farmland.png", dpi=90)


if __name__ == "__main__":
    main()
