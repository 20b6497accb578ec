import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # these tests load ONNX Runtime themselves
