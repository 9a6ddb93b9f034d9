"""Shortens the job's loops once their rounds repeat, so that it soon reaches its own end.

docs/architecture.md describes the whole.
"""
