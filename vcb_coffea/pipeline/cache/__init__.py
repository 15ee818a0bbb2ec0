"""What an output folder keeps, and whether it is up to date."""
