"""A module for each format of `export`, named as the format is."""
