import numpy as np
import pytest
from PIL import Image

from pdseg.data_scripts.annotations import (
    annotation_dimensions,
    covering,
    parse_box,
    read_annotations,
)
from pdseg.data_scripts.layers import open_stack
from tests.data_scripts.files import (
    EAST,
    NORTH,
    UTM,
    blank,
    dense,
    geojson,
    geotiff,
    nifti,
    read_folder_annotations,
    refused,
    square,
    text,
)


def marks(found):
    return dict(zip(map(tuple, found.pixels.tolist()), found.labels.tolist(), strict=True))


@pytest.fixture
def csv(tmp_path):
    """Reads a table for an image of 20 rows and 50 columns."""
    image = blank(tmp_path)
    return lambda content, stack=image, **options: read_annotations(
        text(tmp_path / "points.csv", content), stack, **options
    )


@pytest.fixture
def on_map(tmp_path):
    return open_stack([geotiff(tmp_path / "map.tif", np.ones((20, 50), np.uint8))])


def lonlat(x, y):
    warp = pytest.importorskip("rasterio.warp")
    return np.ravel(warp.transform(UTM, "EPSG:4326", [EAST + 10 * x], [NORTH - 10 * y])).tolist()


def test_x_is_the_column_and_a_swap_is_suggested(csv):
    assert marks(csv("x,y\n40,5\n")) == {(5, 40): 1}
    with refused(r"points.csv: line 2: .*x=5, y=40 lies outside .*50×20\); are x and y swapped"):
        csv("x,y\n5,40\n")
    with refused(r"lies outside .*50×20\)$"):
        csv("x,y\n50,5\n")


@pytest.mark.parametrize(
    "content",
    [
        "x,y,label\n40.5,5,Water\n3,7.25,dry land\n",
        "x;y;label\r\n40,5;5;Water\r\n3;7,25;dry land",
        "\ufeffX,Y,Label\n40.5,5,Water\n\n\n3,7.25,dry land\n,,\n",
        ",x,y,label\n0,40.5,5,Water\n1,3,7.25,dry land\n",
        "Survey of May, by boat\n\n y (px)\tx (px)\tClass\n5\t40.5\t WATER \n7.25\t3\tDry  Land\n",
        'sep=,\nx,y,label\r"40,5",5,Water\r3,"7,25",dry land\r',
        '# x y label\n40.5  5 Water\n3 7.25 "dry land"\n',
        "index,axis-0,axis-1,label\n0.0,5.4,39.6,Water\n1.0,7,3,dry land\n",
        " ,Label,Area,X,Y,Type\n1,a.tif,0,40.5,5.5,Water\n2,a.tif,0,3.5,7.5,dry land\n",
    ],
)
def test_a_table_as_people_save_it(csv, content):
    found = csv(content)
    assert marks(found) == {(5, 40): 2, (7, 3): 1}
    assert [name.lower() for name in found.classes.values()] == ["dry land", "water"]


@pytest.mark.parametrize(
    "row",
    [
        "1.203;7,5",
        "1,203;7.5",
        "1.203,5;7",
        "1,203.5;7",
        "1 203;7,500",
        "1203.000;7.500",
        "１２０３;7",
    ],
)
def test_thousands_are_told_from_decimals(tmp_path, csv, row):
    content = f"x;y\n{row}\nTotal;7"
    assert marks(csv(content, blank(tmp_path, (9, 2000), "wide.npy"))) == {(7, 1203): 1}


def test_a_click_at_3_6(csv, on_map):
    assert marks(csv("index,axis-0,axis-1\n0,3.6,3.6\n")) == {(4, 4): 1}
    assert marks(csv(f"x,y\n{EAST + 36},{NORTH - 36}\n", on_map)) == {(3, 3): 1}


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (["7", "0", "2.0"], [7, 0, 2]),
        (["water", "Background", "Forest"], [2, 0, 1]),
        (["TRUE", "false", "1"], [1, 0, 1]),
        (["1", "oak", "0"], [1, 2, 0]),
        (["oak", "Oak.", "ｏａｋ\x00"], [1, 1, 1]),
    ],
)
def test_class_numbers(csv, labels, numbers):
    rows = "".join(f"{x},0,{label}\n" for x, label in enumerate(labels))
    assert csv("x,y,label\n" + rows).labels.tolist() == numbers


def test_blank_labels_are_named_and_mark_nothing(csv):
    found = csv("id,x,y,label\n007,1,1,\n8,2,2,water\n9,3,3,NA\n10,,,water\n")
    assert marks(found) == {(2, 2): 1}
    assert (found.blank, found.unplaced) == (("line 2", "line 4"), ("line 5",))
    assert [(row.fields["id"], row.label) for row in found.rows] == [
        ("007", None),
        ("8", 1),
        ("9", None),
    ]


def test_labels_are_held_to_known_classes(csv):
    classes = {1: "crop", 2: "Water"}
    rows = "x,y,label\n1,1,water\n2,2,1\n3,3,background\n"
    assert csv(rows, classes=classes).labels.tolist() == [2, 1, 0]
    with refused("line 5: unknown class 'crap'; did you mean 'crop'"):
        csv(rows + "4,4,crap\n", classes=classes)


def test_a_column_that_may_hold_classes_is_not_passed_over(csv):
    rows = "id,x,y,cover\na,1,1,sea\nb,2,2,land\n"
    with refused("--label-field cover"):
        csv(rows)
    assert csv(rows, label_field="Cover").labels.tolist() == [2, 1]
    assert csv(rows, label_field="none").labels.tolist() == [1, 1]
    with refused("no field 'kind'; it has id, cover"):
        csv(rows, label_field="kind")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        ("1,2\n3,4\n", "no header"),
        ("x,y\n", "holds no annotations"),
        ("x,y\n1,two\n", "line 2: y is 'two', not a number"),
        ("x,y\n1,\n", "line 2 lacks a coordinate"),
        ("x,y\n1,5,2,5\n", "line 2 has 4 cells"),
        ('x,y\n"1,234",2\n', "decimals or thousands"),
        ("x;y\n9;1\n1.200;2\n", "line 3: '1.200' could have decimals or thousands"),
        ("x,y,x\n1,2,3\n", "more than one column 'x'"),
        ("x,y\ninf,1\n", "outside"),
        ("x,y,label\n1,1,255\n", "line 2: the label '255'"),
        (
            "x,y,label\n1,1,a\n1.5,1,b\n",
            "line 3: labels x=1, y=1 as 'b', but line 2 labels it as 'a'",
        ),
        ("x,y,label,class\n1,1,a,1\n2,1,b,1\n3,1,c,2\n4,1,d,2", "name one with --label-field"),
        ("x,y,z\n1,1,3\n", "three axes"),
        ("lon,lat\n1,1\n", "not georeferenced"),
        ("xmin,ymin,xmax,ymax\n5,5,5,9\n", "line 2: the box 5,5,5,9 is empty"),
    ],
)
def test_a_bad_table_is_named_with_its_cause(csv, content, cause):
    with refused(f"points.csv: .*{cause}"):
        csv(content)


def test_a_point_on_nodata_is_refused_and_a_polygon_loses_it(tmp_path, csv):
    np.save(tmp_path / "holed.npy", np.where(np.eye(6), np.nan, 1))
    stack = open_stack([tmp_path / "holed.npy"])
    with refused("line 3: .*holed.npy has no data at x=2, y=2"):
        csv("x,y\n1,2\n2,2\n", stack)
    with refused("holds no data"):
        parse_box("2,2,3,3", stack)
    path = geojson(tmp_path / "a.geojson", ("Polygon", [square(0, 0, 2, 2)], {}))
    assert marks(read_annotations(path, stack)) == {(0, 1): 1, (1, 0): 1}


def test_map_coordinates_in_a_table(csv, on_map):
    lon, lat = lonlat(40.5, 5.5)
    for content in (
        "x,y\n40,5",
        f"Latitude,Longitude\n{lat},{lon}",
        f"x,y\n{lon},{lat}",
        f"easting;northing\n500 405,0;{NORTH - 55}",
    ):
        assert marks(csv(content, on_map)) == {(5, 40): 1}
    for content in (f"lon,lat\n{lat},{lon}", f"x,y\n{NORTH - 55},{EAST + 405}"):
        with refused("swapped"):
            csv(content, on_map)


def test_degrees_that_would_also_fit_as_pixels(tmp_path, csv):
    def scene(size):
        values = np.ones((100, 100), np.uint8)
        return open_stack([geotiff(tmp_path / "a.tif", values, size, (10, 50), "EPSG:4326")])

    assert marks(csv("x,y\n10.255,49.905\n", scene(0.01))) == {(9, 25): 1}
    assert marks(csv("x,y\n10.255,3.5\n", scene(0.01))) == {(3, 10): 1}
    with refused("both as pixels and as map coordinates"):
        csv("x,y\n20.5,30.5\n", scene(0.5))


def test_points_in_a_volume(tmp_path, csv):
    stack = blank(tmp_path, (6, 20, 50), "volume.npy")
    for content in (
        "x,y,z\n40,5,2",
        "index,axis-0,axis-1,axis-2\n0,2,5,40",
        " ,X,Y,Slice\n1,40,5,3",
    ):
        assert marks(csv(content, stack)) == {(2, 5, 40): 1}
        assert annotation_dimensions(tmp_path / "points.csv") in (3, None)
    assert csv("x0,y0,z0,x1,y1,z1\n1,2,3,4,5,6", stack).boxes == {1: [np.s_[3:6, 2:5, 1:4]]}
    assert parse_box("1,2,3,4,5,6", stack) == np.s_[3:6, 2:5, 1:4]
    with refused("has no z, but .*volume.npy is a volume"):
        csv("x,y\n1,1", stack)
    assert annotation_dimensions(tmp_path / "points.csv") == 2


def test_napari_on_nifti_takes_the_order_that_fits(tmp_path, csv):
    stack = open_stack([nifti(tmp_path / "a.nii", np.ones((50, 20, 6), np.uint8), np.eye(4))])
    header = "index,axis-0,axis-1,axis-2\n0,"
    assert (
        marks(csv(header + "2,5,40", stack))
        == marks(csv(header + "40,5,2", stack))
        == {(2, 5, 40): 1}
    )
    with refused("both as z,y,x and as x,y,z"):
        csv(header + "2,5,3", stack)


def test_imagej_on_a_calibrated_image(tmp_path, csv):
    stack = open_stack(blank(tmp_path).paths, spacing=(0.26, 0.26), unit="µm")
    assert marks(csv(" ,X,Y,Counter\n1,10.53,1.43,0\n2,0.91,1.95,1", stack)) == {
        (5, 40): 1,
        (7, 3): 2,
    }


def test_napari_shapes(csv):
    rows = [(0, "rectangle", y, x) for y, x in square(1.5, 2.5, 5.5, 8.5)[:4]]
    rows += [(1, "path", 10, 0), (1, "path", 10, 3), (1, "path", 12, 5)]
    rows += [(2, "ellipse", y, x) for y, x in square(-0.5, 19.5, 19.5, 49.5)[:4]]
    body = "".join(f"{n},{kind},0,{y},{x}\n" for n, kind, y, x in rows)
    found = csv("index,shape-type,vertex-index,axis-0,axis-1\n" + body)
    assert found.boxes == {1: [np.s_[2:6, 3:9]]}
    line = [pixel for pixel in marks(found) if pixel[1] < 20]
    assert line == [(10, 0), (10, 1), (10, 2), (10, 3), (11, 4), (12, 5)]
    assert len(found.pixels) - 6 == pytest.approx(np.pi * 10 * 15, rel=0.02)


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp"])
@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
def test_vector_files_in_any_crs(tmp_path, on_map, suffix, crs):
    raw = pytest.importorskip("pyogrio.raw")

    def at(x, y):
        return [EAST + 10 * x, NORTH - 10 * y] if crs == UTM else lonlat(x, y)

    path = geojson(
        tmp_path / "a.geojson",
        ("Polygon", [[at(*xy) for xy in square(2, 3, 12, 8)]], {"cover": "forêt", "n": 4}),
        ("Polygon", [[at(*xy) for xy in square(4, 4, 6, 5)]], {"cover": "lake", "n": 0}),
        ("Polygon", [[at(*xy) for xy in square(20, 4, 22, 5)]], {"cover": None, "n": None}),
        crs=None if crs != UTM else "urn:ogc:def:crs:EPSG::32633",
    )
    if suffix != "geojson":
        about, _, shapes, columns = raw.read(path)
        path = tmp_path / f"a.{suffix}"
        raw.write(str(path), shapes, columns, about["fields"], geometry_type="Polygon", crs=crs)
    for field, (outer, inner) in {"cover": (1, 2), "n": (4, 0)}.items():
        expected = np.full((20, 50), -1)
        expected[3:8, 2:12] = outer
        expected[4, 4:6] = inner
        found = read_annotations(path, on_map, label_field=field)
        np.testing.assert_array_equal(dense(found, on_map.grid), expected)
        assert found.blank == ("feature 3",)
    with refused("has map coordinates, but .* is not georeferenced"):
        read_annotations(path, blank(tmp_path), label_field="n")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with refused(path.name):
        read_annotations(path, on_map, label_field="n")


def test_geojson_in_pixels_and_swapped(tmp_path, on_map):
    fields = {"classification": {"name": "Tumour"}}
    for y in (5.5, -5.5):
        path = geojson(tmp_path / "a.json", ("MultiPoint", [[40, y], [3, y]], fields))
        found = read_annotations(path, blank(tmp_path))
        assert (marks(found), found.classes) == ({(5, 3): 1, (5, 40): 1}, {1: "Tumour"})
    with refused("feature 1: .*swapped"):
        read_annotations(geojson(path, ("Point", lonlat(4, 4)[::-1], {})), on_map)


def labelme(image, *shapes, size=(20, 50)):
    listed = [{"label": label, "shape_type": kind, "points": at} for label, kind, at in shapes]
    return {"shapes": listed, "imagePath": image, "imageHeight": size[0], "imageWidth": size[1]}


def test_points_and_boxes_follow_a_turned_photo(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (20, 50), "red").save(tmp_path / "a.jpg", exif=exif)
    stack = open_stack([tmp_path / "a.jpg"])
    shapes = ("a", "point", [[40, 5]]), ("a", "rectangle", [[48, 9.5], [30, 2]])
    found = read_annotations(text(tmp_path / "a.json", labelme("a.jpg", *shapes)), stack)
    assert (marks(found), found.boxes) == ({(5, 40): 1}, {1: [np.s_[2:10, 30:48]]})
    with refused("drawn on 20×50 pixels, but .*a.jpg has 50×20"):
        read_annotations(text(tmp_path / "a.json", labelme("a.jpg", size=(50, 20))), stack)


def write_folder(folder, kind):
    """A cat's box on a.npy, a dog's on b.npy, and nothing on c.npy."""
    boxes = {"b": ("dog", 10, 4, 20, 8), "a": ("cat", 5, 2, 15, 10)}
    if kind == "csv":
        rows = [
            f"C:\\photos\\{name.upper()}.NPY,{','.join(map(str, box))}"
            for name, box in boxes.items()
        ]
        return text(folder / "all.csv", "\n".join(["image,label,xmin,ymin,xmax,ymax", *rows]))
    if kind == "coco":
        about = {
            "images": [{"id": name, "file_name": f"x/{name}.npy"} for name in "abcd"],
            "categories": [{"id": 9, "name": "cat"}, {"id": 3, "name": "dog"}],
            "annotations": [
                {"image_id": "a", "category_id": 9, "bbox": [5, 2, 10, 8]},
                {"image_id": "b", "category_id": 3, "bbox": [10, 4, 10, 4]},
            ],
        }
        return text(folder / "all.json", about)
    text(folder / "classes.txt", "dog\ncat\n")
    for index, (name, (label, x0, y0, x1, y1)) in enumerate(boxes.items()):
        if kind == "labelme":
            text(
                folder / f"{name}.json",
                labelme("old.jpg", (label, "rectangle", [[x0, y0], [x1, y1]])),
            )
        elif kind == "yolo":
            shares = f"{(x0 + x1) / 100} {(y0 + y1) / 40} {(x1 - x0) / 50} {(y1 - y0) / 20}"
            text(folder / f"{name}.txt", f"{index} {shares}\n")
        else:
            sides = f"<xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax>"
            inner = f"<object><name>{label}</name><bndbox>{sides}</bndbox></object>"
            text(folder / f"{name}_boxes.xml", f"<annotation>{inner}</annotation>")
    return folder


@pytest.mark.parametrize("kind", ["csv", "coco", "labelme", "yolo", "voc"])
def test_annotations_of_a_folder(tmp_path, kind):
    stacks = [blank(tmp_path, name=f"{name}.npy") for name in "abc"]
    source = write_folder(tmp_path, kind)
    found = read_folder_annotations(source, stacks)
    assert [each.boxes for each in found] == [
        {1: [np.s_[2:10, 5:15]]},
        {2: [np.s_[4:8, 10:20]]},
        {},
    ]
    assert found[2].classes == {1: "cat", 2: "dog"}
    assert read_annotations(source, stacks[1]).boxes == {1: [np.s_[4:8, 10:20]]}
    with refused("and not other.npy"):
        read_annotations(source, blank(tmp_path, name="other.npy"))


def test_a_table_for_a_folder_names_its_images(tmp_path):
    stacks = [blank(tmp_path, name=f"{name}.npy") for name in "ab"]
    with refused("add a column `image`"):
        read_folder_annotations(text(tmp_path / "a.csv", "x,y\n1,1"), stacks)


def test_yolos_class_0_is_an_object(tmp_path):
    found = read_annotations(text(tmp_path / "a.txt", "0 0.5 0.5 0.2 0.2"), blank(tmp_path))
    assert found.boxes == {1: [np.s_[8:12, 20:30]]}


def test_yolos_names_are_text_and_their_own_file_is_blamed(tmp_path):
    labels = text(tmp_path / "a.txt", "0 0.5 0.5 0.2 0.2\n1 0.2 0.2 0.1 0.1")
    text(tmp_path / "data.yaml", "names: [car, no]")
    assert read_annotations(labels, blank(tmp_path)).classes == {1: "car", 2: "no"}
    text(tmp_path / "data.yaml", "names:\n\t0: car")
    with refused("data.yaml: not a whole"):
        read_annotations(labels, blank(tmp_path))


@pytest.mark.parametrize("counts", [[43, 5, 15, 2, 935], "[15?Mhl0"])
def test_coco_run_lengths(tmp_path, counts):
    crowd = {"image_id": 1, "category_id": 1, "segmentation": {"size": [20, 50], "counts": counts}}
    about = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [crowd]}
    found = read_annotations(text(tmp_path / "a.json", about), blank(tmp_path))
    assert {*marks(found)} == {(row, 2) for row in range(3, 8)} | {(3, 3), (4, 3)}


@pytest.mark.parametrize(
    ("ground", "first", "second"),
    [
        (0, 1, 2),
        (0, 128, 255),
        ((0, 0, 0), (255, 0, 0), (0, 0, 255)),
        ((255, 255, 255), (255, 0, 0), (0, 255, 0)),
        ((0, 0, 0, 0), (255, 0, 0, 255), (0, 0, 255, 128)),
    ],
)
def test_a_painted_image(tmp_path, ground, first, second):
    painted = np.full((20, 50, np.size(ground)), ground, np.uint8)
    painted[5, 40], painted[7, 3:5] = first, second
    Image.fromarray(painted.squeeze()).save(tmp_path / "a.png")
    found = read_annotations(tmp_path / "a.png", blank(tmp_path))
    assert marks(found) == {(5, 40): 1, (7, 3): 2, (7, 4): 2}
    with refused("a.png: has 20×50 pixels and .* has 9×9"):
        read_annotations(tmp_path / "a.png", blank(tmp_path, (9, 9), "small.npy"))


def test_a_painted_volume(tmp_path):
    painted = np.zeros((6, 20, 50), np.int32)
    painted[2, 5, 40] = 3
    np.save(tmp_path / "labels.npy", painted)
    assert annotation_dimensions(tmp_path / "labels.npy") == 3
    found = read_annotations(tmp_path / "labels.npy", blank(tmp_path, painted.shape))
    assert marks(found) == {(2, 5, 40): 3}


def test_shapes_past_the_limit_or_off_the_image(tmp_path, monkeypatch):
    stack = blank(tmp_path)
    far = geojson(tmp_path / "a.json", ("LineString", [[-1e12, 3], [1e12, 3]], {}))
    assert len(read_annotations(far, stack).pixels) == 50
    with refused("feature 1: lies outside"):
        read_annotations(geojson(far, ("Polygon", [square(60, 0, 70, 9)], {})), stack)
    monkeypatch.setattr(covering, "MAX_LABELLED", 80)
    with refused("limit of 80 pixels"):
        read_annotations(geojson(far, ("Polygon", [square(0, 0, 9, 9)], {})), stack)


def test_a_typed_box(tmp_path):
    stack = blank(tmp_path)
    assert parse_box("(3, 4, 5, 6)", stack) == np.s_[4:6, 3:5]
    assert parse_box("-2,0,60,20", stack) == np.s_[0:20, 0:50]
    for box, cause in [
        ("3,4,3,6", "empty"),
        ("60,0,70,5", "outside"),
        ("203500,3600000,206000,3604000", "3604000 lies outside"),
        ("nan,0,7,5", "lacks a coordinate"),
        ("1,2,3", "not X0,Y0,X1,Y1"),
        ("0.2,0.1,0.8,1", "not fractions"),
        ("2,5,18,45", "are x and y swapped"),
    ]:
        with refused(cause):
            parse_box(box, stack)
