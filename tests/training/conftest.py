import pytest


@pytest.fixture(scope="session")
def locating():
    """Overrides for `experiment=release` with a tiny locator, on the embedded head in place of ICT-FaceKit's."""
    return ["experiment=release", "data=synthetic", "data.render_size=96", "model.locator=8"]
