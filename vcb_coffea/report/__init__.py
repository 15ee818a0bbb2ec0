"""Figures, tables and the HTML page, all drawn from `Results`."""
