"""This release's version. It is kept down here so that nothing has to import the public API."""

VERSION = "0.8.0"
