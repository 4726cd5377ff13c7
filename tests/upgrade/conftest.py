import pytest

from tests.upgrade.releases import RELEASES, Checkout


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """A past release, installed anew for each test file, which may therefore change it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each command compiles it all
        yield Checkout(request.param, tmp_path_factory.mktemp("release")).install()
