"""The input files of an analysis: whether they agree, and how they are normalised."""
