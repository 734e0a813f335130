"""Hugging Face models from their configuration alone, and invented inputs for them.

`address` parses a name, `files` fetches its JSON, and `checkpoints` says which model that is.
`inputs` tries what the other files suggest for each modality. A *tower* is the part of a model that
encodes one modality.
"""
