"""Joins one store into another."""
