"""Preparations: scikit-learn transformers that turn a user's columns into rows to cluster."""
