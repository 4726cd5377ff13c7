import signal

from hypothesis import settings

from tests.support.object_store import forget_own_store

pytest_plugins = ["tests.support.fixtures", "tests.support.crawling", "tests.support.spiders"]

forget_own_store()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
