"""Measure |Vcb| from W → bc decays at the LHC."""
