import pytest

from pdseg.core.errors import InputError
from pdseg.core.networks.dilated import Dilated


@pytest.mark.parametrize("dilations", [[], [1, 0]])
def test_bad_dilations(dilations):
    with pytest.raises(InputError, match="dilations"):
        Dilated(3, 2, dilations=dilations)
