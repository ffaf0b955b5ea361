"""Measures calibration, and estimates of the share of spam."""
