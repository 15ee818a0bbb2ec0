"""The stages of a run, and how they are scheduled, kept and resumed."""
