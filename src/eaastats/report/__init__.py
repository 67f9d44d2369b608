"""The audit, and the supplement that it writes."""
