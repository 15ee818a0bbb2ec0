"""Samples from Pythia 8 and Delphes, in seeded and resumable jobs."""
