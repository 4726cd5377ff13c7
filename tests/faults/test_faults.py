import random

import pytest

from tests.faults import faults
from tests.faults.deployment import Deployment
from tests.faults.scene import Scene, undisturbed

SEED = 1


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("faults") / "home") as stack:
        yield stack


@pytest.fixture(scope="module")
def reference(stack):
    return undisturbed(stack, SEED)


def test_the_undisturbed_crawl_has_every_kind_of_ending(reference):
    outcomes = {outcome for outcome, *_ in reference["urls"].values()}
    assert outcomes == {"fetched", "redirected", "not_found", "http_error", "disallowed", "skipped"}
    assert reference["stop reasons"] == ("exhausted", "max_pages")
    assert reference["pages requested under the budget"] == 50


@pytest.mark.parametrize("fault", faults.FAULTS, ids=lambda fault: fault.__name__)
def test_a_crawl_ends_as_if_undisturbed(stack, reference, fault):
    stack.up()
    stack.tidy()
    with Scene(stack, SEED) as scene:
        scene.start()
        assert len(scene.running()) == 2
        scene.strike(fault, random.Random(SEED))
        scene.judge(reference)
        if fault is faults.stop_a_worker:
            assert scene.repeats() == 0
        if fault is faults.slow_the_links:
            assert scene.padded
        if fault is faults.make_the_sites_flaky:
            assert scene.failures
    if fault is faults.lose_answers_to_commits:
        assert any(link.answers_lost for link in stack.links)
    if fault is faults.kill_postgres:
        assert "PostgreSQL is back." in stack.worker_logs()
    if fault is faults.kill_a_worker:
        assert "of a lost batch" in stack.worker_logs()
    # A worker that was frozen within a workflow task looks deadlocked to Temporal's SDK.
    lines = [line for line in stack.worker_logs().splitlines() if "[TMPRL1101]" not in line]
    assert [line for line in lines if "Traceback" in line] == []
