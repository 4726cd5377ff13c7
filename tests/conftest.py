from hypothesis import settings

pytest_plugins = ["tests.support.fixtures", "tests.support.crawling"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
