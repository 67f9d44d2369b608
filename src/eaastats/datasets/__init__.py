"""Simulated data whose truth is known."""

from eaastats.datasets.breast import example

__all__ = ["example"]
