"""Capture by recording one run of the model, which `run_model` sets up.

`interception` catches each call, `recorder` runs it, `tape` makes its node, and `builder` keeps the
nodes. `call_stack` and `model_paths` say where a call is. `training` leads to what a backward
pass and an optimizer need. Each other file handles a special case.

An *exit* is a call that gives Python a tensor's values, such as `.item()`. A *stand-in* is a
made-up value for a meta tensor.
"""
