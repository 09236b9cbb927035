import pytest


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    """A cache of each test's own; calling this lists what lies in it, apart from locks and the record of sizes."""
    folder = tmp_path / "cache"
    monkeypatch.setenv("RECOMBINE_CACHE", str(folder))
    return lambda: sorted(
        path.name
        for path in folder.rglob("*")
        if path.is_file() and not path.name.endswith((".lock", ".sizes.json"))
    )
