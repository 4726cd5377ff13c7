import pytest

from tests.deploy.compose import resolved_services


@pytest.fixture(scope="module")
def services():
    return resolved_services(POSTGRES_PASSWORD="chosen")
