"""Overlays, tables, drawings and reports, made from results."""
