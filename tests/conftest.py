import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, one core each.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    os.environ["RECOMBINE_CACHE"] = str(folder)
    return folder


@pytest.fixture(scope="session")
def shared():
    """The folder of real public data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return folder
