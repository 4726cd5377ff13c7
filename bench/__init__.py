"""Measures crawlctl and its peers against nginx on loopback. Run it with `python -m bench`."""


class BenchError(Exception):
    """A scenario could not be measured."""


class Unavailable(BenchError):
    """A scenario needs something that this machine or this run lacks."""
