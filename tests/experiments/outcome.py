import hashlib
import json

import h5py
import safetensors.numpy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def outcome_of(folder):
    """All that a finished run computed, to the bit, without the times."""
    arrays = safetensors.numpy.load_file(folder / "model.safetensors")
    with h5py.File(folder / "results.h5") as file:
        arrays |= {name: file[name][:] for name in ("probabilities", "points")}
        arrays |= {f"curves/{name}": curve[:] for name, curve in file["curves"].items()}
    events = EventAccumulator(str(folder)).Reload().Scalars("loss")
    return {
        "arrays": {name: hashlib.sha256(a.tobytes()).hexdigest() for name, a in arrays.items()},
        "metrics": json.loads((folder / "metrics.json").read_text()) | {"seconds": None},
        "mask": (folder / "mask.png").read_bytes(),
        "events": [(event.step, event.value) for event in events],
    }
