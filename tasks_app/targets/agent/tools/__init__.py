"""The tools that a model may call. Those of one run are gathered by `toolbox.open_toolbox`."""
