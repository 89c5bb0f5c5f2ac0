"""Generated pictures of surfaces, cracks and look-alikes, with exact labels."""
