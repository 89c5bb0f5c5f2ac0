"""Many inputs: finding them, resuming, and spreading the work."""
