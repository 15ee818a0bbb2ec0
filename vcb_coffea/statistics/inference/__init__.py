"""The likelihood of a workspace, and fits of it."""
