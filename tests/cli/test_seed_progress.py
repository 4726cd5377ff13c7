from types import SimpleNamespace

from crawlctl.cli import progress_line


def test_a_terminal_shows_many_seeds_on_one_line_and_few_not_at_all(monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr(progress_line, "QUIET_START", 0)
    monkeypatch.setattr(progress_line, "REDRAW_EVERY", 0)
    servers = SimpleNamespace()
    with progress_line.counting_seeds(SimpleNamespace(_servers=servers)):
        servers.on_seeds(3, None)
        assert capsys.readouterr().err == ""
        servers.on_seeds(20_000, None)
        servers.on_seeds(30_000, 120_000)
        servers.say("A note.")
    assert capsys.readouterr().err.replace("\x1b[K", "").split("\r") == [
        "", "20,000 seeds stored", "30,000 of 120,000 seeds stored (25%)", "A note.\n", "",
    ]  # fmt: skip
