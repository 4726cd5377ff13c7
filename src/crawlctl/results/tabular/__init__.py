"""Fitting values of any shape into columns, which are known only once all have been seen."""
