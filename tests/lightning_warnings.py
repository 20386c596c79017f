"""Lightning's advice on workers, devices and the like, which tests do not treat as errors."""

import pytest

ignore_lightnings_warnings = pytest.mark.filterwarnings(
    "ignore:::lightning",
    "ignore:::pytorch_lightning",
    "ignore::lightning.fabric.utilities.warnings.PossibleUserWarning",
    "ignore::lightning_fabric.utilities.warnings.PossibleUserWarning",
    "ignore:.*LeafSpec",
    "ignore:GPU available but not used",
)
