"""Small simulated data sets, and a local server to download them from."""

import hashlib
import io
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import h5py
import numpy as np
from PIL import Image
from scipy.io import savemat

from pdseg.data_scripts import catalogue
from pdseg.data_scripts.datasets import published
from pdseg.data_scripts.datasets.dataset import DataSet
from pdseg.data_scripts.scene import CHANGE, Scene

BEFORE, AFTER = np.random.default_rng(0).integers(0, 256, (2, 260, 270), dtype=np.uint8)
CHANGED = AFTER > 200


def bmp(array, mode="L"):
    file = io.BytesIO()
    Image.fromarray(array).convert(mode).save(file, format="BMP")
    return file.getvalue()


FILES = {
    "toy_1.bmp": bmp(BEFORE),
    "toy_2.bmp": bmp(AFTER),
    "toy_gt.bmp": bmp(CHANGED * np.uint8(255)),
}
SCENE = Scene(
    AFTER[None].astype(np.float32),
    BEFORE[None].astype(np.float32),
    np.ones_like(CHANGED),
    CHANGED.astype(np.uint8),
    CHANGE,
    (0, 0, 0),
)


def register_toy(monkeypatch, origin="http://127.0.0.1/unused/"):
    """Put FILES in the catalogue as `toy`."""
    dataset = DataSet(
        title="A simulated toy",
        credit="nobody",
        folder="toys/toy",
        files={name: hashlib.sha256(data).hexdigest() for name, data in FILES.items()},
        reader=published.sar_pair,
        origins=(origin,),
        pixels=SCENE.digest(),
    )
    monkeypatch.setitem(catalogue.CATALOGUE, "toy", dataset)


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def save_matlab(path, arrays, version):
    if version == "5":
        savemat(path, arrays)
        return
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = array.T
    with path.open("rb+") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        data = server.files.get(self.path[1:])
        if data is None:
            self.send_error(404)
            return
        self.send_response(200)
        if server.tells_size:
            self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[: server.stops_at])

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(monkeypatch):
    """Serve FILES on 127.0.0.1, as the origin of `toy`, and allow downloads."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.requests = dict(FILES), []
        server.tells_size, server.stops_at = True, None
        server.url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr(server, "handle_error", lambda *arguments: None)  # clients may hang up
        monkeypatch.setattr(catalogue, "CATALOGUE", {})  # so that no test can reach a real origin
        register_toy(monkeypatch, server.url)
        monkeypatch.delenv("PDSEG_DOWNLOAD")
        monkeypatch.delenv("PDSEG_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
