"""Hugging Face models from their configuration alone, and invented inputs for them."""
