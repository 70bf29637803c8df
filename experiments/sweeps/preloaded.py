"""What the local workers' fork server imports, and nothing else should."""

import gc
from importlib import import_module

from pdseg.experiments.process import spare_page_faults

spare_page_faults()
# The collector's passes would slow the imports, and make each worker copy the pages it shares.
gc.disable()
import_module("pdseg.experiments.sweeps.tasks")
gc.freeze()
gc.enable()
