"""Estimators for tables of components."""
