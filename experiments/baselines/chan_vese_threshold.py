"""Chan–Vese by threshold dynamics."""

from pdseg.core.splitting.chan_vese import ThresholdDynamics
from pdseg.experiments.baselines.chan_vese import ChanVeseBaseline


class ChanVeseThreshold(ChanVeseBaseline, ThresholdDynamics):
    """Its settings are those of `ThresholdDynamics`."""


COMPONENT = ChanVeseThreshold
