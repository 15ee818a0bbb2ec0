"""From histograms to workspaces, fits and results."""
