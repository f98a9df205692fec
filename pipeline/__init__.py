"""Settings, training, decisions, saved models, and the commands built on them."""

import os

# ONNX Runtime reads this when it is first imported, and without it sends telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
