"""Readers that turn a model of another library into a float tensor graph."""
