"""The other contenders. Each is a program that crawls one origin and stores nothing."""

CONNECTIONS = 16
