"""Networks written as ONNX, and run without torch."""
