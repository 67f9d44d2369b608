"""Clocks against time to an event."""
