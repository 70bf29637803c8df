import gzip
import struct
import sys

import h5py
import numpy as np
import pytest
from PIL import Image

from pdseg.core.errors import InputError
from pdseg.data_scripts.rasters import Layer, base, images_in, open_raster, read_raster
from tests.data_scripts.files import geotiff, nifti, refused
from tests.data_scripts.samples import BEFORE, bmp, save_matlab

CUBE = np.arange(3 * 5 * 7, dtype=np.uint16).reshape(3, 5, 7) * 600


def write_cube(folder, kind):
    if kind == "envi":
        pytest.importorskip("rasterio")
        (folder / "cube.HDR").write_text(
            "ENVI\nsamples = 7\nlines = 5\nbands = 3\nheader offset = 4\n"
            "data type = 12\ninterleave = bil\nbyte order = 1\n"
        )
        (folder / "cube").write_bytes(bytes(4) + CUBE.transpose(1, 0, 2).astype(">u2").tobytes())
        return folder / "cube"
    if kind == "npy":
        np.save(folder / "cube.npy", CUBE.transpose(1, 2, 0))
        return folder / "cube.npy"
    save_matlab(folder / "cube.mat", {"cube": CUBE.transpose(1, 2, 0)}, kind)
    return folder / "cube.mat"


KINDS = pytest.mark.parametrize("kind", ["npy", "5", "7.3", "envi"])


@KINDS
def test_every_format_gives_bands_rows_and_columns(tmp_path, kind):
    np.testing.assert_array_equal(read_raster(write_cube(tmp_path, kind), "cube"), CUBE)


@KINDS
@pytest.mark.parametrize("kept", [0, 20, -9])
def test_a_truncated_file_is_named_in_one_line(tmp_path, kind, kept):
    path = write_cube(tmp_path, kind)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"\A[^\n]*\Z") as caught:
        read_raster(path, "cube")
    assert str(caught.value).startswith(str(path))


@KINDS
def test_the_size_limit_holds(tmp_path, kind, monkeypatch):
    monkeypatch.setattr(base, "MAX_VALUES", CUBE.size - 1)
    with pytest.raises(InputError, match="the limit is 104"):
        read_raster(write_cube(tmp_path, kind), "cube")


def test_a_picture_that_claims_an_absurd_size_is_refused(tmp_path):
    data = bytearray(bmp(BEFORE))
    data[18:26] = struct.pack("<ii", 50_000, 50_000)
    (tmp_path / "huge.bmp").write_bytes(data)
    with pytest.raises(InputError, match="limit"):
        read_raster(tmp_path / "huge.bmp")


def test_grey_is_one_band_however_it_is_stored(tmp_path):
    (tmp_path / "grey.bmp").write_bytes(bmp(BEFORE))
    (tmp_path / "rgb.BMP").write_bytes(bmp(BEFORE, "RGB"))
    indexed = Image.fromarray(255 - BEFORE)
    indexed.putpalette(np.arange(255, -1, -1, dtype=np.uint8).repeat(3).tobytes())
    indexed.save(tmp_path / "palette.bmp")
    for name in ("grey.bmp", "rgb.BMP", "palette.bmp"):
        np.testing.assert_array_equal(read_raster(tmp_path / name), BEFORE[None])


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_a_missing_variable_lists_the_others(tmp_path, version):
    with pytest.raises(InputError, match="no array 'T1'; it has cube"):
        read_raster(write_cube(tmp_path, version), "T1")


@pytest.mark.parametrize("array", [[[{}]], [["text"]], [[1j]], [1, 2], np.ones((2, 2, 2, 2))])
def test_an_array_that_is_no_image_is_refused(tmp_path, array):
    np.save(tmp_path / "odd.npy", np.array(array))
    with pytest.raises(InputError, match=r"odd\.npy"):
        read_raster(tmp_path / "odd.npy")


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("cube", "rasterio", "geo"), ("map.tif", "rasterio", "geo"), ("head.nii", "nibabel", "bio")],
)
def test_a_missing_library_names_its_extra(tmp_path, monkeypatch, name, module, extra):
    write_cube(tmp_path, "envi")
    geotiff(tmp_path / "map.tif", CUBE)
    (tmp_path / "head.nii").touch()
    monkeypatch.setitem(sys.modules, module, None)
    with refused(rf"pdseg\[{extra}\]"):
        read_raster(tmp_path / name)


def test_a_plain_tiff_needs_no_extra(tmp_path, monkeypatch):
    for module in ("rasterio", "tifffile"):
        monkeypatch.setitem(sys.modules, module, None)
    Image.fromarray(CUBE[0]).save(tmp_path / "plain.TIF")
    np.testing.assert_array_equal(read_raster(tmp_path / "plain.TIF"), CUBE[:1])


def test_an_envi_header_stands_for_its_data(tmp_path):
    data = write_cube(tmp_path, "envi")
    np.testing.assert_array_equal(read_raster(tmp_path / "cube.HDR"), CUBE)
    (tmp_path / "README").touch()
    assert images_in(tmp_path) == [data]


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_16_bits_stay_distinct(tmp_path, suffix):
    values = np.array([[0, 300, 4095, 65535]], np.uint16)
    Image.fromarray(values).save(tmp_path / f"deep.{suffix}")
    np.testing.assert_array_equal(read_raster(tmp_path / f"deep.{suffix}")[0], values)


def test_16_bit_colour_stays_whole(tmp_path):
    pytest.importorskip("rasterio")
    bands_last = np.ascontiguousarray(CUBE.transpose(1, 2, 0))
    (tmp_path / "a.png").write_bytes(pytest.importorskip("imagecodecs").png_encode(bands_last))
    pytest.importorskip("tifffile").imwrite(tmp_path / "a.tif", bands_last, photometric="rgb")
    for name in ("a.png", "a.tif"):
        np.testing.assert_array_equal(read_raster(tmp_path / name), CUBE)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_exif_orientation_6_is_turned_as_it_is_displayed(tmp_path, suffix):
    stored = np.zeros((16, 32), np.uint8)
    stored[:8, :8] = 255
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(stored).save(tmp_path / f"turned.{suffix}", exif=exif)
    np.testing.assert_array_equal(
        read_raster(tmp_path / f"turned.{suffix}")[0] > 128, np.rot90(stored, -1) > 0
    )


def test_cmyk_becomes_rgb(tmp_path):
    Image.new("CMYK", (4, 3), (0, 255, 255, 0)).save(tmp_path / "red.tif")
    assert read_raster(tmp_path / "red.tif")[:, 0, 0].tolist() == [255, 0, 0]


def holed(folder, kind):
    """A file that lacks data at [1, 2] alone."""
    values = np.arange(1, 3 * 40 * 7 + 1, dtype=np.float32).reshape(3, 40, 7)
    bytes_ = (values % 250 + 1).astype(np.uint8)
    shown = np.full((40, 7), 255, np.uint8)
    shown[1, 2] = 0
    if kind in ("png", "tif"):
        Image.fromarray(np.dstack([*bytes_, shown])).save(folder / f"a.{kind}")
        return folder / f"a.{kind}"
    if kind == "alpha":
        return geotiff(folder / "a.tif", [*bytes_, shown], photometric="rgb", alpha="yes")
    if kind == "mask band":
        return geotiff(folder / "a.tif", values, mask=shown)
    values[1, 1, 2] = {"declared": -0.1, "fill": -5}.get(kind, kind)
    if kind == "fill":
        with h5py.File(folder / "a.h5", "w") as file:
            file.create_dataset("a", data=values).attrs["_FillValue"] = -5.0
        return folder / "a.h5"
    if kind == "declared":
        return geotiff(folder / "a.tif", values, nodata=-0.1)
    np.save(folder / "a.npy", values)
    return folder / "a.npy"


@pytest.mark.parametrize(
    "kind", ["png", "tif", "alpha", "mask band", "declared", "fill", np.nan, np.inf, -9999, -3.4e38]
)
def test_every_kind_of_nodata(tmp_path, kind):
    values, valid = open_raster(holed(tmp_path, kind)).read()
    assert values.shape == (3, 40, 7)
    assert np.argwhere(~valid).tolist() == [[1, 2]]


def test_a_fourth_band_that_is_only_marked_as_alpha_is_data(tmp_path):
    bands = np.random.default_rng(0).integers(0, 256, (4, 30, 30), dtype=np.uint8)
    Image.fromarray(bands.transpose(1, 2, 0)).save(tmp_path / "plain.tif")
    for path in (geotiff(tmp_path / "map.tif", bands), tmp_path / "plain.tif"):
        values, valid = open_raster(path).read()
        np.testing.assert_array_equal(values, bands)
        assert valid.all()


def test_a_colour_with_one_band_at_the_nodata_value_is_data(tmp_path):
    path = geotiff(tmp_path / "a.tif", np.uint8([[[0, 200]], [[0, 0]], [[0, 0]]]), nodata=0)
    assert open_raster(path).read()[1].tolist() == [[False, True]]


def test_scale_and_offset_apply(tmp_path):
    path = geotiff(tmp_path / "a.tif", np.int16([[0, 10]]), nodata=0)
    with pytest.importorskip("rasterio").open(path, "r+") as file:
        file.scales, file.offsets = [0.5], [1]
    values, valid = open_raster(path).read()
    assert (values[0, 0, 1], valid.tolist()) == (6, [[False, True]])


def test_a_maps_palette_gives_colours_unless_it_is_categorical(tmp_path):
    path = geotiff(tmp_path / "a.tif", np.uint8([[0, 1, 2]]), nodata=2)
    with pytest.importorskip("rasterio").open(path, "r+") as file:
        file.write_colormap(1, {0: (9, 8, 7), 1: (0, 50, 0)})
    values, valid = open_raster(path).read()
    assert values[:, valid].T.tolist() == [[9, 8, 7], [0, 50, 0]]
    assert open_raster(Layer(path, categorical=True)).read()[0].tolist() == [[[0, 1, 2]]]


def test_a_world_file_places_a_picture(tmp_path):
    pytest.importorskip("rasterio")
    Image.new("L", (4, 3)).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n101\n199\n")
    assert open_raster(tmp_path / "a.png").grid.transform == (2, 0, 100, 0, -2, 200)


@pytest.mark.parametrize(
    ("axes", "shape", "order"),
    [
        ("cyx", (30, 16, 24), (0, 1, 2)),
        ("YXC", (24, 30, 16), (2, 0, 1)),
        ("zyx", (1, 30, 16, 24), (0, 1, 2)),
        ("xyz", (1, 24, 16, 30), (2, 1, 0)),
    ],
)
def test_declared_axes_are_obeyed(tmp_path, axes, shape, order):
    array = np.arange(30 * 16 * 24).reshape(30, 16, 24)
    np.save(tmp_path / "a.npy", array)
    values = open_raster(Layer(tmp_path / "a.npy", axes=axes)).read()[0]
    np.testing.assert_array_equal(values, array.transpose(order).reshape(shape))


@pytest.mark.parametrize(
    ("shape", "dimensions", "axes"),
    [
        ((30, 16, 24), None, None),
        ((30, 16, 24), 2, None),
        ((30, 16, 24), 3, "zyx"),
        ((16, 16, 24), None, None),
        ((16, 16, 24), 2, "yxc"),
        ((24, 16, 16), 2, "cyx"),
        ((30, 16, 3), None, "yxc"),
        ((2, 30, 16), None, "cyx"),
        ((2, 9, 30, 16), None, "czyx"),
    ],
)
def test_bands_or_depth(tmp_path, shape, dimensions, axes):
    np.save(tmp_path / "a.npy", np.zeros(shape))
    layer = Layer(tmp_path / "a.npy", dimensions=dimensions)
    if axes is None:
        with refused("bands or depth; give --axes"):
            open_raster(layer)
    else:
        assert open_raster(layer).axes == axes


@pytest.mark.parametrize("suffix", ["npz", "h5", "mat"])
def test_the_only_image_of_a_container_is_taken_and_others_are_named(tmp_path, suffix):
    def save(**arrays):
        if suffix == "npz":
            np.savez(path, **arrays)
        elif suffix == "mat":
            save_matlab(path, arrays, "5")
        else:
            with h5py.File(path, "w") as file:
                file.update(arrays)

    path = tmp_path / f"a.{suffix}"
    save(first=CUBE[0], wavelengths=np.arange(9.0))
    np.testing.assert_array_equal(read_raster(path), CUBE[:1])
    save(first=CUBE[0], second=CUBE[1])
    with refused(rf"second \(5×7\); name one, as in a.{suffix}:first"):
        open_raster(path)
    np.testing.assert_array_equal(open_raster(f"{path}:second").read()[0], CUBE[1:2])


VOLUME = np.random.default_rng(0).integers(0, 4000, (6, 9, 11), dtype=np.uint16)


def write_volume(folder, kind):
    """Voxels of 3 × 0.5 × 0.25 µm, or mm in NIfTI."""
    path = folder / f"volume.{kind}"
    if kind.startswith("nii"):
        return nifti(path, VOLUME.T, np.diag([0.25, 0.5, 3, 1]))
    if kind == "h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("raw/t0", data=VOLUME).attrs["element_size_um"] = [3, 0.5, 0.25]
        return path
    tifffile = pytest.importorskip("tifffile")
    if kind == "tif":
        about = {"axes": "ZYX", "spacing": 3, "unit": "micron"}
        tifffile.imwrite(path, VOLUME, imagej=True, resolution=(4, 2), metadata=about)
    else:
        about = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 3000}
        about |= {"axes": "ZYX", "PhysicalSizeZUnit": "nm"}
        tifffile.imwrite(path, VOLUME, compression="zlib", metadata=about)
    return path


VOLUMES = pytest.mark.parametrize("kind", ["tif", "ome.tif", "nii", "nii.gz", "h5"])


@VOLUMES
def test_a_volume_comes_with_its_spacing(tmp_path, kind):
    raster = open_raster(write_volume(tmp_path, kind))
    np.testing.assert_array_equal(raster.read()[0], VOLUME[None])
    window = np.s_[1:5:2, 3:, :4]
    np.testing.assert_array_equal(raster.read(window)[0][0], VOLUME[window])
    assert raster.grid.spacing == pytest.approx((3, 0.5, 0.25))
    assert raster.grid.voxel_um3 == pytest.approx(0.375e9 if "nii" in kind else 0.375)


@pytest.mark.parametrize("appended", [False, True])
def test_pages_without_metadata_are_depth(tmp_path, appended):
    tifffile = pytest.importorskip("tifffile")
    pages = [Image.fromarray(page) for page in VOLUME]
    if appended:
        for page in VOLUME:
            tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    else:
        pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    np.testing.assert_array_equal(open_raster(tmp_path / "a.tif").read()[0], VOLUME[None])
    as_bands = open_raster(Layer(tmp_path / "a.tif", axes="cyx"))
    np.testing.assert_array_equal(as_bands.read()[0], VOLUME)


def test_3d_annotations_make_a_stack_of_channels_a_volume(tmp_path):
    pytest.importorskip("tifffile").imwrite(tmp_path / "a.tif", VOLUME, imagej=True)
    assert open_raster(tmp_path / "a.tif").grid.ndim == 2
    assert open_raster(Layer(tmp_path / "a.tif", dimensions=3)).grid.shape == VOLUME.shape


def test_a_hyperstack_has_named_channels(tmp_path):
    stored = np.stack([VOLUME, VOLUME + 1], axis=1)
    about = {"axes": "ZCYX", "Channel": {"Name": ["dapi", "gfp"]}}
    tifffile = pytest.importorskip("tifffile")
    tifffile.imwrite(tmp_path / "a.ome.tif", stored, metadata=about, bigtiff=True, byteorder=">")
    raster = open_raster(tmp_path / "a.ome.tif")
    assert raster.names == ("dapi", "gfp")
    np.testing.assert_array_equal(raster.read()[0], [VOLUME, VOLUME + 1])


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.9])
@pytest.mark.parametrize(
    "kind", ["tif", "ome.tif", "nii", "nii.gz", "h5", "map", "tiles", "png", "jpg", "bmp", "tiff"]
)
def test_a_cut_file_is_refused_when_it_is_opened(tmp_path, kind, share):
    noise = np.random.default_rng(0).integers(0, 256, (40, 50), dtype=np.uint8)
    if kind in ("map", "tiles"):
        path = geotiff(tmp_path / "a.tif", noise, tiled=kind == "tiles", compress="deflate")
    elif kind in ("png", "jpg", "bmp", "tiff"):
        Image.fromarray(noise).save(path := tmp_path / f"a.{kind}")
    else:
        path = write_volume(tmp_path, kind)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with refused(path.name):
        open_raster(path)


def test_headers_that_claim_absurd_sizes_are_refused(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    side, place = 300_000, rasterio.Affine.scale(2)
    options = {"tiled": True, "blockxsize": 4096, "blockysize": 4096, "sparse_ok": True}
    rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", side, side, 1, None, place, "uint8", **options
    ).close()
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", (side, side), "u1", chunks=(64, 64))
    header = pytest.importorskip("nibabel").Nifti1Header()
    header.set_data_shape((30_000,) * 3)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    for name in ("a.tif", "a.h5", "a.nii.gz"):
        with refused("claims .* the limit is"):
            open_raster(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone.png", "no such file"), ("", "is a folder"), ("a.docx", "not a kind of raster")],
)
def test_what_is_no_raster_is_named(tmp_path, name, cause):
    (tmp_path / "a.docx").touch()
    with refused(cause):
        open_raster(tmp_path / name)
