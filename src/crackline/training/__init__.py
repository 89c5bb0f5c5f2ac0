"""One training loop for every architecture, and the way from it to an ONNX model."""
