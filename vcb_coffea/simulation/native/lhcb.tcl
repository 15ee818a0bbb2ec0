# Charged tracks in a forward spectrometer like LHCb's, for the flavour tagging of B mesons.

set ExecutionPath {Propagator Charged Tracking Resolution Identification TreeWriter}

module ParticlePropagator Propagator {
  set InputArray Delphes/stableParticles
  set Radius 3.3
  set HalfLength 12.0
  set Bz 1.1
}

module Merger Charged {
  add InputArray Propagator/chargedHadrons Propagator/electrons Propagator/muons
  set OutputArray tracks
}

module Efficiency Tracking {
  set InputArray Charged/tracks
  set OutputArray tracks
  set UseMomentumVector true
  set EfficiencyFormula {0.96 * (eta > 2.0 && eta < 5.0) * (pt * cosh(eta) > 2.0)}
}

# Impact parameters are in mm; the resolution in momentum is relative.
module TrackSmearing Resolution {
  set InputArray Tracking/tracks
  set OutputArray tracks
  set Bz 1.1
  set D0ResolutionFormula {0.0116 + 0.0234 / pt}
  set DZResolutionFormula {(0.0116 + 0.0234 / pt) * cosh(eta)}
  set PResolutionFormula {0.005}
  set CtgThetaResolutionFormula { 0.0 }
  set PhiResolutionFormula { 0.0 }
}

# True species, measured species, probability. All are positive particles; the map mirrors them.
module IdentificationMap Identification {
  set InputArray Resolution/tracks
  set OutputArray tracks
  add EfficiencyFormula 211 211 0.93  211 321 0.05  211 -13 0.01  211 2212 0.01
  add EfficiencyFormula 321 321 0.92  321 211 0.05  321 -13 0.01  321 2212 0.02
  add EfficiencyFormula 2212 2212 0.90  2212 321 0.05  2212 211 0.05
  add EfficiencyFormula -13 -13 0.97  -13 211 0.03
  add EfficiencyFormula -11 -11 0.90  -11 211 0.10
  add EfficiencyFormula 0 0 1.0
}

module TreeWriter TreeWriter {
  add Branch Delphes/allParticles Particle GenParticle
  add Branch Identification/tracks Track Track
}
