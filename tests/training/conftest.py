import pytest


@pytest.fixture(scope="session")
def locating():
    """Overrides for `experiment=first_stage` with a tiny locator, on the embedded head in place of ICT-FaceKit's."""
    return ["experiment=first_stage", "data=synthetic", "data.render_size=96", "model.locator=8"]
