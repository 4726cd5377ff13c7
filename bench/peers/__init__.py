"""The other contenders. Each is a program that crawls one origin."""

CONNECTIONS = 16
TABS = 4
