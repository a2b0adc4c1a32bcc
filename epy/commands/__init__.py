"""The verbs of the `epy` command. Each has `add_arguments` and `main`."""
