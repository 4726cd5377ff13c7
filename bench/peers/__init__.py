"""The other contenders. Each is a program that crawls one origin and keeps no page."""

CONNECTIONS = 16
