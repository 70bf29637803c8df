"""Whole runs in this process, for the tests and the benchmarks."""

import functools
import json
import tempfile
import time
from pathlib import Path

from pdseg.experiments.config.components import completed
from pdseg.experiments.config.compose import compose
from pdseg.experiments.loading import load_source
from pdseg.experiments.run import execute
from pdseg.experiments.setup import set_up

_merged = {}


@functools.cache
def _source(dataset):
    return load_source(json.loads(dataset))


def setup_of(experiment, *overrides):
    config = completed(compose(experiment, overrides, merged=_merged))
    return set_up(config, _source(json.dumps(config.dataset)))


def metrics_of(experiment, *overrides):
    """With `cpu_seconds` added. Curves are logged only at the ends, which changes no result."""
    setup, start = setup_of(experiment, "log_every=100000", *overrides), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        return execute(setup, Path(folder)) | {"cpu_seconds": time.process_time() - start}
