"""Files that other programs saved, against the figures that come with them."""

import numpy as np
import pytest
from PIL import Image

from pdseg.data_scripts.annotations import read_annotations
from pdseg.data_scripts.geometry.study_area import StudyArea
from pdseg.data_scripts.layers import open_stack
from pdseg.data_scripts.masks import read_mask
from pdseg.data_scripts.rasters import Layer, images_in, open_raster
from tests.data_scripts.files import blank, read_folder_annotations

pytest.importorskip("rasterio")

TAIZHOU = ((6, 40, 56), 13440, 980074, (5, 20, 18), 77)
HOLED = ((6, 40, 56), 13320, 971523, (5, 20, 18), 77)
RASTERS = {
    "corn-kernel-hyperspectral.raw": ((580, 31, 43), 773140, 465077677, (579, 15, 14), 91),
    "rgb-byte-tenth.tif": ((3, 71, 79), 11355, 686070, (2, 35, 26), 255),
    "world.byte.tif": ((1, 1200, 2880), 3456000, 1033658, (0, 600, 960), 1),
    "float_raster_with_nodata.tif": ((1, 12, 13), 98, 0.75, (0, 6, 4), 0),
    "float_nan.tif": ((1, 2, 3), 5, 0.849999979138, (0, 1, 1), -0.23),
    **{f"taizhou_{kind}.img": TAIZHOU for kind in ("bsq", "bil", "bip", "int16_bigendian")},
    **{f"taizhou_int16_{kind}.tif": HOLED for kind in ("band", "pixel")},
    "subimage_Urban_R162.mat": ((162, 34, 78), 429624, 58654.838, (161, 17, 39), 0.072),
    "testhdf5_7.4_GLNX86.mat": ((1, 1, 9), 9, 28.2743338823, (0, 0, 8), 6.2831853),
}


@pytest.mark.parametrize("name", RASTERS)
def test_rasters(real_data, name):
    shape, count, total, probe, value = RASTERS[name]
    raster = open_raster(real_data / "formats_rs" / name)
    values, valid = raster.read()
    held = values[:, valid][values[:, valid] != raster.nodata]
    assert (values.shape, held.size) == (shape, count)
    assert (held.sum(dtype=float), values[probe]) == pytest.approx((total, value))


def test_alpha_and_four_axes(real_data):
    raster = open_raster(real_data / "formats_rs/RGBA.uint16.tif")
    values, valid = raster.read()
    assert (values.shape, raster.rgb, valid[205, 211]) == ((3, 411, 634), (2, 1, 0), True)
    assert values.sum(dtype=float) + 255 * valid.sum() == 7849685580
    values = open_raster(Layer(real_data / "formats_rs/testfile14.mat", axes="czyx")).read()[0]
    assert (values.shape, values.sum(), values[1, 2, 1]) == ((3, 4, 2), 300, 20)


@pytest.fixture
def folder(real_data):
    return real_data / "formats_annot"


def test_awkward_pictures(folder):
    def read(name):
        return open_raster(folder / "images" / name).read()[0]

    assert read("Portrait_6.jpg").shape == (3, 1800, 1200)
    for number in (3, 8):
        corner = read(f"hopper_orientation_{number}.jpg")[:, :16, :16]
        assert corner.mean(axis=(1, 2)) == pytest.approx((55, 53, 90), abs=3)
    depth = read("frame-000000.depth.png")
    assert (depth.max(), depth[0, 240, 320], read("i_trns.png").max()) == (3493, 1382, 255)
    assert read("pil_sample_cmyk.jpg")[:, 0, 0].tolist() == pytest.approx((255, 13, 25), abs=5)
    mask = read_mask(folder / "images/palette/2011_000003.png")[0]
    assert (np.unique(mask).tolist(), (mask == 15).sum()) == ([0, 5, 15, 255], 32880)


def on(folder, name, image):
    return read_annotations(folder / name, open_stack([folder / image]))


def test_labelme_and_voc(folder):
    found = on(folder, "labelme/primitives.json", "labelme/primitives.jpg")
    number = {name: number for number, name in found.classes.items()}
    assert len(number) == 7 and len(found.boxes[number["rectangle"]]) == 2
    assert found.boxes[number["rectangle"]][0] == np.s_[35:135, 32:132]
    assert found.pixels[found.labels == number["point"]].tolist() == [[174, 345]]
    circle = found.pixels[found.labels == number["circle"]] + 0.5
    assert circle.mean(axis=0) == pytest.approx((84, 195))
    assert len(circle) == pytest.approx(np.pi * (30**2 + 41**2), rel=0.01)
    assert found.pixels[found.labels == number["octagon"]].min(axis=0).tolist() == [305, 417]
    for name in ("labelme/2011_000003.json", "voc/2011_000003.xml"):
        found = on(folder, name, "labelme/2011_000003.jpg")
        assert found.classes == {1: "person"}
        assert found.boxes == {1: [np.s_[107:330, 191:313], np.s_[83:333, 365:500]]}
    found = on(folder, "voc/SOAP_061.xml", "voc/SOAP_061.png")
    assert found.classes == {1: "Alive", 2: "Dead"}
    assert (len(found.boxes[1]), len(found.boxes[2])) == (9, 28)
    assert found.boxes[2][0] == np.s_[105:129, 149:173]


def test_coco_and_yolo(folder):
    stacks = [open_stack([path]) for path in images_in(folder / "coco/JPEGImages")]
    found = read_folder_annotations(folder / "coco/annotations.json", stacks)
    assert [sum(map(len, each.boxes.values())) for each in found] == [3, 6, 3]
    person = next(number for number, name in found[0].classes.items() if name == "person")
    assert found[0].boxes[person][0] == np.s_[107:328, 191:314]
    assert (found[0].labels == person).sum() == pytest.approx(32880, rel=0.03)
    stacks = [open_stack([path]) for path in sorted(folder.glob("yolo/images/*/*.jpg"))]
    train, val = read_folder_annotations(folder / "yolo/labels", stacks)
    assert (list(train.boxes), train.boxes[58]) == ([58, 75], [np.s_[31:356, 204:460]])
    assert val.boxes == {16: [np.s_[41:286, 214:563]]}


@pytest.mark.parametrize(
    ("name", "shape", "count", "first"),
    [
        ("napari/cells3d_annotations.csv", (60, 256, 256), 15, (31, 156, 113)),
        ("imagej/Izd2-29-041-w35_proSPC.csv", (735, 891), 78, (227, 20)),
        ("imagej/local_max_2P_prominence_10_sigma_4.csv", (42, 256, 256), 144, (0, 0, 124)),
        ("imagej/Results.csv", (512, 512), 391, (4, 435)),
    ],
)
def test_tables(folder, tmp_path, name, shape, count, first):
    found = read_annotations(folder / name, blank(tmp_path, shape))
    assert (len(found.rows) + len(found.unplaced), found.rows[0].pixel) == (count, first)


def test_trees_in_metres_and_in_pixels(folder):
    name = "geojson/claremont_2020_0"
    metres, pixels = (on(folder, f"{name}.{end}", f"{name}.tif").rows for end in ("json", "csv"))
    assert len(metres) == 79 and [row.pixel for row in metres] == [row.pixel for row in pixels]
    assert len(open_stack([folder / f"{name}.tif"]).bands) == 4


def test_sentinel_bands_on_six_grids(real_data):
    folder = real_data / "oscd_hongkong"
    stack = open_stack(images_in(folder / "imgs_2"), images_in(folder / "imgs_1"))
    values, valid = stack.read()
    assert (values.shape, valid.all(), stack.rgb) == ((26, 695, 540), True, (3, 2, 1))
    for date in (0, 13):  # red edge at 20 m against near infrared at 10 m
        assert np.corrcoef(values[date + 6].ravel(), values[date + 7].ravel())[0, 1] > 0.9
    assert StudyArea(folder / "hongkong.geojson", stack).read().all()
    assert read_mask(folder / "cm/cm.png", stack.grid)[0].sum() == 13379
    assert (read_mask(folder / "cm/hongkong-cm.tif")[0] == 2).sum() == 13379
    with Image.open(folder / "pair/img1.png") as image:
        assert open_stack([folder / "pair/img1.png"]).grid.shape == image.size[::-1]


def test_landsat_in_envi(real_data):
    folder = real_data / "taizhou_landsat"
    stack = open_stack([folder / "2003TM"], [folder / "2000TM"])
    sums = stack.read()[0].reshape(2, -1).sum(axis=1, dtype=float)
    assert (sums.tolist(), stack.rgb) == ([68674995, 54815082], (2, 1, 0))
    assert read_mask(folder / "change.bmp", stack.grid)[0].sum() == 4227
    assert stack.grid.pixel_km2().sum() == pytest.approx(144)


def test_arizona(real_data):
    folder = real_data / "arizona_aquifers"
    paths = [folder / f"{name}.tif" for name in ("elevation", "gravity_anomaly", "geology")]
    stack = open_stack(paths, categorical=paths[2:])
    truth = read_mask(folder / "aquifer.tif", stack.grid)[0]
    assert ((truth < 255).sum(), (truth == 1).sum()) == (184724, 106813)
    assert (~stack.read()[1] & (truth < 255)).sum() == 119
    assert max(stack.categories()[2]) == 47
    state = stack.grid.pixel_km2()[truth < 255].sum()
    assert state == pytest.approx(295_234, rel=0.01)  # Arizona's area


def test_brain(real_data):
    pytest.importorskip("nibabel")
    grid = open_stack([real_data / "brain_mri/t1_noisy.nii.gz"]).grid
    assert (grid.shape, grid.spacing) == ((48, 117, 99), (4, 2, 2))
    voxels = read_mask(real_data / "brain_mri/grey_matter.nii.gz", grid)[0].sum()
    assert (voxels, round(voxels * grid.voxel_ml)) == (67552, 1081)
