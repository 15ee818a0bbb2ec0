# A JetClass-II-like detector: Delphes' own CMS card plus impact-parameter smearing, PUPPI and
# the two jet collections that the taggers take. `vcb simulate` links `stock` to the installed
# cards and sets the variables Vcb* before reading this file.

source stock/delphes_card_CMS_PileUp.tcl

module TrackSmearing TrackSmearing {
  set InputArray TrackMerger/tracks
  set OutputArray tracks
  set Bz 3.8
  source stock/trackResolutionCMS.tcl
}
set ECal::TrackInputArray TrackSmearing/tracks
set HCal::EnergySignificanceMin 1.0

set ExecutionPath {
  PileUpMerger ParticlePropagator
  ChargedHadronTrackingEfficiency ElectronTrackingEfficiency MuonTrackingEfficiency
  ChargedHadronMomentumSmearing ElectronMomentumSmearing MuonMomentumSmearing
  TrackMerger TrackSmearing ECal HCal ElectronFilter TrackPileUpSubtractor
}

if {$VcbPileUp > 0} {
  # Leptons bypass PUPPI, so that they neither get a weight nor lend one to their neighbours.
  module PdgCodeFilter HadronTracks {
    set InputArray HCal/eflowTracks
    set OutputArray tracks
    add PdgCode 11 -11 13 -13
  }
  module PdgCodeFilter LeptonTracks {
    set InputArray HCal/eflowTracks
    set OutputArray tracks
    set Invert true
    add PdgCode 11 -11 13 -13
  }
  module RunPUPPI Puppi {
    set TrackInputArray HadronTracks/tracks
    set NeutralInputArray NeutralTowerMerger/towers
    set PVInputArray PileUpMerger/vertices
    set OutputArray weighted
    set MinPuppiWeight 0.05
    set UseExp false
    set UseNoLep false
    # Inside the tracker, then beyond it.
    foreach {name central forward} {
      EtaMinBin 0.0 2.5  EtaMaxBin 2.5 10.0  PtMinBin 0.0 0.0  ConeSizeBin 0.4 0.4
      RMSPtMinBin 0.1 0.5  RMSScaleFactorBin 1.0 1.0  NeutralMinEBin 0.2 0.2
      NeutralPtSlope 0.006 0.013  UseCharged true true  ApplyLowPUCorr true true
      MetricId 5 5  CombId 0 0
    } {
      add $name $central $forward
    }
  }
  module Merger WeightedAndLeptons {
    add InputArray Puppi/weighted LeptonTracks/tracks
    set OutputArray candidates
  }
  module RecoPuFilter Flow {
    set InputArray WeightedAndLeptons/candidates
    set OutputArray candidates
  }
  add ExecutionPath NeutralTowerMerger HadronTracks LeptonTracks Puppi WeightedAndLeptons Flow
  add ExecutionPath EFlowMerger Rho
} else {
  module Merger Flow {
    add InputArray HCal/eflowTracks ECal/eflowPhotons HCal/eflowNeutralHadrons
    set OutputArray candidates
  }
  add ExecutionPath Flow
  unset PhotonIsolation::RhoInputArray ElectronIsolation::RhoInputArray
  unset MuonIsolation::RhoInputArray
}

module FastJetFinder SmallJets {
  set InputArray Flow/candidates
  set OutputArray jets
  set JetAlgorithm 6
  set ParameterR 0.4
  set JetPTMin 15.0
}

module FastJetFinder LargeJets {
  set InputArray Flow/candidates
  set OutputArray jets
  set JetAlgorithm 6
  set ParameterR 0.8
  set JetPTMin $VcbLargeRMinPt
  set ComputeSoftDrop 1
  set BetaSoftDrop 0.0
  set SymmetryCutSoftDrop 0.1
  set R0SoftDrop 0.8
}

set EFlowFilter::InputArray Flow/candidates
set MissingET::InputArray Flow/candidates
set JetFlavorAssociation::JetInputArray SmallJets/jets
set UniqueObjectFinder::InputArray {
  PhotonIsolation/photons photons
  ElectronIsolation/electrons electrons
  MuonIsolation/muons muons
}
add ExecutionPath EFlowFilter MissingET SmallJets LargeJets JetFlavorAssociation
add ExecutionPath PhotonEfficiency PhotonIsolation ElectronEfficiency ElectronIsolation
add ExecutionPath MuonEfficiency MuonIsolation UniqueObjectFinder

set TreeWriter::Branch {
  Delphes/allParticles Particle GenParticle
  PileUpMerger/vertices Vertex Vertex
  Flow/candidates ParticleFlowCandidate ParticleFlowCandidate
  SmallJets/jets JetPUPPI Jet
  LargeJets/jets JetPUPPIAK8 Jet
  UniqueObjectFinder/electrons Electron Electron
  UniqueObjectFinder/muons Muon Muon
  MissingET/momentum PuppiMissingET MissingET
}

set GenJetFinder::ParameterR 0.4
set GenJetFinder::JetPTMin 10.0
add ExecutionPath NeutrinoFilter GenJetFinder
add TreeWriter::Branch GenJetFinder/jets GenJet Jet

if {$VcbLargeGenJets} {
  module FastJetFinder LargeGenJets {
    set InputArray NeutrinoFilter/filteredParticles
    set OutputArray jets
    set JetAlgorithm 6
    set ParameterR 0.8
    set JetPTMin 130.0
    set ComputeSoftDrop 1
    set BetaSoftDrop 0.0
    set SymmetryCutSoftDrop 0.1
    set R0SoftDrop 0.8
  }
  add ExecutionPath LargeGenJets
  add TreeWriter::Branch LargeGenJets/jets GenJetAK8 Jet
}

add ExecutionPath TreeWriter
