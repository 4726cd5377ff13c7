"""Imports are most of a short command's time."""


def imports_of(stack, *arguments):
    imports = stack.run(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "crawlctl.cli.app" in imports
    return imports


def test_help_does_not_import_sqlalchemy(stack):
    assert "sqlalchemy" not in imports_of(stack, "--help")


def test_status_asks_the_local_temporal_without_importing_its_client(stack, site):
    crawl = stack.start(site.url("/a"), site.url("/b"), delay=60)
    imports = imports_of(stack, "status", crawl.name)
    assert "temporalio.service" in imports
    assert "temporalio.client" not in imports


def test_start_imports_neither_temporals_client_nor_a_reader_of_pages(stack, site):
    imports = imports_of(stack, "start", site.url("/a"), "--name", "few-imports", "--detach")
    assert "temporalio.service" in imports
    assert "temporalio.client" not in imports
    assert "lxml" not in imports
