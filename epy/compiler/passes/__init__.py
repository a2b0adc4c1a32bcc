"""The passes that rewrite the IR. `pipeline.py` puts them in order."""
