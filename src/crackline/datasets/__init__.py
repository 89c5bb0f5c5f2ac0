"""Labelled pictures: reading, checking and generating them."""
