"""What a user would write in place of `segment`, `predict` and `assess`. It imports no PyTorch.

python -m benchmarks.peers FUNCTION ARGUMENT...
"""

import pickle
import sys
from pathlib import Path

import numpy as np

LONGEST = 600  # pixels; GrabCut on 12 megapixels would take minutes


def read(*paths):
    """(*spatial, band), and a GeoTIFF's profile."""
    if str(paths[0]).endswith(".npy"):
        return np.load(paths[0]), None
    if str(paths[0]).endswith(".jpg"):
        from PIL import Image

        return [np.asarray(Image.open(path)) for path in paths], None
    import rasterio

    bands = []
    for path in paths:
        with rasterio.open(path) as file:
            bands.append(file.read())
            profile = file.profile
    return np.moveaxis(np.concatenate(bands), 0, -1), profile


def features(image):
    """The Gaussians alone: with edges and texture, the default, it takes several times as long."""
    from skimage.feature import multiscale_basic_features

    return multiscale_basic_features(
        image, edges=False, texture=False, sigma_min=0.75, sigma_max=6, workers=1, channel_axis=-1
    )


def fit_forest(x, clicks):
    """`clicks` are rows of x, y, [z,] label."""
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(50, random_state=0).fit(x[*clicks.T[-2::-1]], clicks[:, -1])


def classes_of(model, x):
    return model.predict(x.reshape(-1, x.shape[-1])).reshape(x.shape[:-1]).astype(np.uint8)


def forest(model, points, *inputs):
    """Train on `points` and save the model, or with "" for them load it; then write the mask."""
    image, profile = read(*inputs)
    x = features(image)
    if points:
        fitted = fit_forest(x, np.loadtxt(points, int, delimiter=",", skiprows=1))
        Path(model).write_bytes(pickle.dumps(fitted))
    mask = classes_of(pickle.loads(Path(model).read_bytes()), x)
    if profile is None:
        np.save(f"{model}.npy", mask)
        return
    import rasterio

    profile |= {"count": 1, "dtype": "uint8", "compress": "deflate"}
    with rasterio.open(f"{model}.tif", "w", **profile) as file:
        file.write(mask, 1)


def cut_out(photo, box):
    import cv2

    cv2.setNumThreads(1)
    scale = min(1, LONGEST / max(photo.shape))
    small = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    x0, y0, x1, y1 = (round(scale * end) for end in box)
    rectangle = (x0, y0, x1 - x0, y1 - y0)
    codes = cv2.grabCut(small, None, rectangle, None, None, 5, cv2.GC_INIT_WITH_RECT)[0]
    return cv2.resize(codes % 2, photo.shape[1::-1])


def grabcut(output, box, *photos):
    import cv2

    for photo in photos:
        cv2.imwrite(output, cut_out(cv2.imread(photo), [*map(int, box.split(","))]))


def census(path):
    """One pass over a mask, which counts its classes."""
    import rasterio

    with rasterio.open(path) as file:
        blocks = (file.read(1, window=window) for _, window in file.block_windows())
        return sum(np.bincount(block.ravel(), minlength=256) for block in blocks)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
