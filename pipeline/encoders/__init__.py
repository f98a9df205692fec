"""Pretrained Hugging Face encoders: finding, loading, running and adapting them, and what that costs."""
