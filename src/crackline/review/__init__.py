"""The local page on which results are checked and corrected."""
