"""Upright RGB windows of a picture, and where its scale comes from."""
