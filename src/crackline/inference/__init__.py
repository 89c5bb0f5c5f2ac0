"""Models, and running them over a picture of any size."""
