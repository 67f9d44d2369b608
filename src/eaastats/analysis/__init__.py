"""Analyses of a table of predictions."""
