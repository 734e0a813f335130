"""Hugging Face models from their configuration alone, and invented inputs for them.

`address` parses a name, and `models` builds the model. `inputs` tries what the other files suggest
for each modality. A *tower* is the part of a model that encodes one modality.
"""
