import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """Other people's pictures, which the project does not hold."""
    folder = os.environ.get("TURNRIG_TEST_DATA")
    if not folder:
        pytest.skip("TURNRIG_TEST_DATA is not set")
    return Path(folder)
