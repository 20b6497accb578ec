"""What the PyTorch and ONNX front ends share: operations on values that are either nodes or constants."""
