"""Running the user's model without changing it or the process. Start at `sandbox.py`.

What the files protect against:
- `*_copy`, `copy_rules`, `attributes`, `free_variables`: changes to the model, hooks and inputs.
- `storages`, `op_guard`: writes to large tensors. Their copies are *loans*: they borrow the user's
  memory until the first write.
- `raw_memory`, `spill_file`: writes through an array or a pointer. These get a copy that lies in a
  file or, on an accelerator, is freed when its module returns.
- `shared_state`, `saved_state`: values left in classes, globals and caches.
- `wrappers`, `sharded_weights`, `collectives`: waiting for other ranks.
- `process_state`, `generators`: changed modes, flags and random generators. Flags belong to the
  process, so another thread's change to one is undone too.
- `threads`, `patches`, `silence`: disturbing other threads or Dynamo's first import, and noise.

A write through an address that was taken before the run still reaches the user's memory. An array
and a tensor that share memory in the model do not share it in the copy.
"""
