"""The verbs of the `epy` command. Each has `add_arguments` and `main`."""

INTERRUPTED = 130  # the exit status after Ctrl-C
