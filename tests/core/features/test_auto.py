import pytest

from pdseg.core.features.auto import suited
from pdseg.core.features.changes import Changes


@pytest.mark.parametrize(
    ("bands", "dates", "components", "changes"),
    [
        (3, 2, 30, True),
        (16, 2, 30, True),
        (17, 2, 30, False),
        (2, 2, 30, False),
        (6, 1, 30, False),
        (6, 2, 4, False),
    ],
)
def test_the_rule_that_saved_models_are_built_by(bands, dates, components, changes):
    features = suited(bands, dates, components)
    assert isinstance(features, Changes) == changes
    assert features.kept == min(bands, components)
