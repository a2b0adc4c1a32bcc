"""What NumPy makes of dtypes, dimensions and indexes, as far as the types say."""
