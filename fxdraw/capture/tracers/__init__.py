"""The tracers `symbolic`, `exported`, `make_fx` and `dynamo`, used where a plain run is not."""
