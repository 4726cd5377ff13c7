"""Rewriting what sites build from classes and scripts into the plain tags that mean it."""
