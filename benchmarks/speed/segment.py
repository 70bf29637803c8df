"""`pdseg segment`, `predict`, `assess` and `pdseg.segment`, beside what a user would write instead.

Scenes and clicks are simulated, and the photo is scikit-image's cup of coffee. A scene of
10,000 × 10,000 pixels takes minutes, and runs only with `--only whole_scene`.
"""

import atexit
import functools
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import skimage.data
import torch
from PIL import Image
from scipy import ndimage

import pdseg as library
from benchmarks import peers
from benchmarks.timing import Cost, Table, kernels, main, pdseg, python, quickest
from benchmarks.user_files import bounds, write_clicks, write_scene
from pdseg.cli.main import app
from pdseg.core.errors import InputError
from pdseg.core.features import backbone
from pdseg.data_scripts.grid import Grid, shape_of
from pdseg.data_scripts.masks import mask_writer

SCRATCH = Path(mkdtemp(prefix="pdseg-bench-"))
atexit.register(shutil.rmtree, SCRATCH)

CUP = np.array([70, 10, 490, 392])  # a box around the cup and its saucer
FLOOR = "importing PyTorch, reading the inputs, and the convolutions and products"


@dataclass(frozen=True)
class Task:
    size: str
    files: list[Path]
    inputs: list[object]
    """As `segment` and `predict` take them."""
    flags: list[object]
    peer: list[object]
    """The function of `peers` that does it, and its arguments before the files."""
    imports: str = "torch"


def new_folder():
    return Path(mkdtemp(dir=SCRATCH))


def clicked(size, files, inputs, truth, *flags, imports="torch"):
    """With one class, pdseg gets an area where the forest gets as many clicks on the background."""
    folder, classes = files[0].parent, range(1, truth.max() + 1)
    ours, theirs = (
        write_clicks(folder / name, truth, each, 20, 0)
        for name, each in (("points.csv", classes), ("all.csv", [*np.unique(truth[::2])]))
    )
    flags = ["--points", ours, *flags, *["--area", bounds(truth)] * (len(classes) == 1)]
    return Task(size, files, inputs, flags, ["forest", folder / "forest", theirs], imports)


@functools.cache
def scene(side, dates):
    files, truth = write_scene(new_folder(), side, dates, corner=0.15 if side > 500 else 0.5)
    inputs = [files[-1], *["--before", files[0]] * (dates - 1)]
    size = f"{side:,}², 6 bands" + ", 2 dates" * (dates - 1)
    return clicked(size, files, inputs, truth, imports="torch, rasterio")


def crops():
    random, path = np.random.default_rng(0), new_folder() / "cube.npy"
    truth = (1 + random.permutation(64) % 16).reshape(8, 8).repeat(20, 0).repeat(20, 1)
    spectra = 3000 + 30 * random.normal(size=(17, 100)).cumsum(1)
    np.save(path, random.normal(spectra[truth], 300).astype(np.uint16))
    return clicked("160², 100 bands, 16 classes", [path], [path, "--axes=yxc"], truth)


def volume():
    random, path = np.random.default_rng(0), new_folder() / "stack.npy"
    field = ndimage.gaussian_filter(random.normal(size=(64, 160, 160)), 4)
    truth = (field > field.std()).astype(int)
    np.save(path, random.normal(300 + 150 * truth, 60).astype(np.float32)[..., None])
    return clicked("64 × 160 × 160 voxels", [path], [path, "--axes=zyxc"], truth)


def cups(scale=1, count=1, features="none"):
    folder, box = new_folder(), ",".join(map(str, CUP * scale))
    (folder / "photos").mkdir()
    photo = Image.fromarray(skimage.data.coffee()).resize((600 * scale, 400 * scale))
    files = [folder / f"photos/{index}.jpg" for index in range(count)]
    for index, path in enumerate(files):
        photo.rotate(index / 2).save(path, quality=92)
    size = f"{count} photos" if count > 1 else "photo"
    size += f", {0.24 * scale**2:.2g} megapixels" + ", DINOv2" * (features != "none")
    inputs, flags = [files[0], "--box", box], ["--features", features]
    if count > 1:
        rows = ["image,xmin,ymin,xmax,ymax", *(f"{path.name},{box}" for path in files)]
        (folder / "boxes.csv").write_text("\n".join(rows))
        inputs, flags = [folder / "photos"], [*flags, "--points", folder / "boxes.csv"]
    return Task(size, files, inputs, flags, ["grabcut", folder / "cut.png", box])


def has_backbone():
    try:
        return bool(backbone.folder_of("facebook/dinov2-small"))
    except InputError as error:
        print(f"Rows with DINOv2 are left out: {error}")
        return False


@functools.cache
def importing(modules):
    return min(python("-c", f"import {modules}, os; os._exit(0)").seconds for _ in range(2))


def by_peer(*arguments):
    return python("-m", "benchmarks.peers", *arguments, folder=Path(__file__).parents[2])


def in_process(arguments):
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        app([*map(str, arguments)], standalone_mode=False)


def compare(table, task, predict=True, large=False):
    """A row for `segment`, and one for `predict` with its model. A `large` one stands alone."""
    run, suffix = new_folder(), task.files[0].suffix.replace("jpg", "png")
    suffix *= len(task.files) < 3  # a folder of images gives a folder of masks

    def command(what, run):
        output = ["-o", new_folder() / f"mask{suffix}"]
        if what == "predict":
            return [what, run, *task.inputs, *output]
        return [what, *task.inputs, *task.flags, *output, "--run-dir", run]

    for what in ["segment", "predict"][: 1 + predict]:
        ours, least, theirs = pdseg(*command(what, run)), None, None
        if not (large or torch.cuda.is_available()):
            again = command(what, run if what == "predict" else new_folder())
            (reading,) = quickest(lambda: peers.read(*task.files), patience=0)
            work = kernels(functools.partial(in_process, again)).seconds
            least = Cost(importing(task.imports) + reading + work)
        if not large and what == "segment":
            name = {"forest": "forest", "grabcut": "GrabCut"}[task.peer[0]]
            theirs = name, by_peer(*task.peer, *task.files)
        elif not large and task.peer[0] == "forest":
            theirs = "forest", by_peer(*task.peer[:2], "", *task.files)
        table.row(what, task.size, ours, least, theirs)


def scenes():
    table = Table("Scenes and volumes, as commands", FLOOR)
    compare(table, crops(), predict=False)
    compare(table, volume(), predict=False)
    compare(table, scene(1000, 2))
    compare(table, scene(3162, 2), large=True)


def photos():
    pretrained = has_backbone()
    table = Table("Photos from boxes, as commands", FLOOR)
    compare(table, cups(), predict=False)
    compare(table, cups(7))
    if pretrained:
        compare(table, cups(7, features="dinov2"), predict=False)
    compare(table, cups(count=4), predict=False)


def arrays():
    table = Table("`pdseg.segment`, in a running Python", "the convolutions and products")
    photo = skimage.data.coffee()
    cut = functools.partial(library.segment, photo, box=CUP, features="none")
    peer = "GrabCut", lambda: peers.cut_out(photo, CUP)
    table.row("a box", "photo, 0.24 megapixels", cut, kernels(cut), peer)

    task = scene(320, 1)
    image, clicks = (
        peers.read(*task.files)[0],
        np.loadtxt(task.peer[2], int, delimiter=",", skiprows=1),
    )
    points = clicks[clicks[:, 2] == 1, :2]
    ours = functools.partial(library.segment, image, points=points, area=task.flags[-1])

    def forest():
        x = peers.features(image)
        return peers.classes_of(peers.fit_forest(x, clicks), x)

    table.row("20 points", task.size, ours, kernels(ours), ("forest", forest))


def assess():
    table = Table("`pdseg assess`, 300 points", "importing rasterio, and reading the mask once")
    for side in (3162, 10_000):
        mask, size = new_folder() / "mask.tif", f"{side:,}², 4 classes"
        grid = Grid((side, side), "EPSG:32633", (10.0, 0.0, 5e5, 0.0, -10.0, 5e6))
        with mask_writer(mask, grid) as write:
            for window in grid.tiles(1024):
                rows, columns = np.indices(shape_of(window), np.uint16, sparse=True)
                write(window, ((rows // 70 + columns // 90) % 4).astype(np.uint8))
        floor = python("-c", "import rasterio, sys; rasterio.open(sys.argv[1]).read()", mask)
        peer = "rasterio, counting only", by_peer("census", mask)
        table.row("draw", size, pdseg("assess", mask), floor, peer)
        header, *lines = (sample := mask.with_name("mask_sample.csv")).read_text().splitlines()
        at = header.split(",").index("label")
        rows = [[*(cells := line.split(","))[:at], "0", *cells[at + 1 :]] for line in lines]
        sample.write_text("\n".join([header, *map(",".join, rows)]))
        table.row("report", size, pdseg("assess", mask, "--points", sample), floor, peer)


def whole_scene():
    compare(Table("A whole scene", "not measured"), scene(10_000, 2), large=True)


if __name__ == "__main__":
    main(scenes, photos, arrays, assess, *[whole_scene] * ("whole_scene" in sys.argv))
