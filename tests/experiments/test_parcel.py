import shutil
from pathlib import Path

from pdseg.experiments.parcel import wrap


def test_files_and_folders_travel_with_an_object(tmp_path, monkeypatch):
    (tmp_path / "here/images/more").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")
    for name in ("images/more/a.png", "blob", "private"):
        Path(name).write_text(name)
    Path("mask.tif").symlink_to("blob")
    parcel = wrap({"folder": Path("images"), "files": [Path("../here/mask.tif")], "size": 3})
    monkeypatch.chdir(tmp_path)
    shutil.rmtree("here")

    thing = parcel.open(tmp_path / "there")
    assert (thing["folder"] / "more/a.png").read_text() == "images/more/a.png"
    assert [(path.name, path.read_text()) for path in thing["files"]] == [("mask.tif", "blob")]
    assert (thing["size"], len(parcel.files)) == (3, 2)
