"""Measuring classifiers, fakes and data."""
