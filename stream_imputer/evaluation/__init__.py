"""Backtests, network analysis and their reports."""
