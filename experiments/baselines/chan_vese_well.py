"""Chan–Vese by a double well."""

from pdseg.core.splitting.chan_vese import DoubleWell
from pdseg.experiments.baselines.chan_vese import ChanVeseBaseline


class ChanVeseWell(ChanVeseBaseline, DoubleWell):
    """Its settings are those of `DoubleWell`."""


COMPONENT = ChanVeseWell
