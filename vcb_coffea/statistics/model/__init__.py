"""From histograms and a fit file to templates and a workspace."""
