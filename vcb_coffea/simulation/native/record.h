// Hands a Pythia event to Delphes.
#pragma once

#include <vector>

#include "Pythia8/Pythia.h"
#include "TObjArray.h"
#include "classes/DelphesClasses.h"
#include "classes/DelphesFactory.h"
#include "hadrons.h"
#include "modules/Delphes.h"

class RecordConverter {
 public:
  RecordConverter(Delphes &delphes, bool prune)
      : factory(delphes.GetFactory()),
        all(delphes.ExportArray("allParticles")),
        stable(delphes.ExportArray("stableParticles")),
        partons(delphes.ExportArray("partons")),
        prune(prune) {}

  void convert(const Pythia8::Event &event) {
    choose(event);
    for (int i = 1; i < event.size(); ++i) {
      const Pythia8::Particle &particle = event[i];
      const bool stored = position[i] >= 0;
      // Beyond the calorimeters a particle leaves no trace, and soft partons set no jet flavour.
      const bool seen = particle.isFinal() && (!prune || std::abs(particle.eta()) < 5.5);
      const bool parton = !particle.isFinal() &&
                          (isParton(particle) || particle.idAbs() == 15) &&
                          (!prune || particle.pT() > 1.0);
      if (!stored && !seen && !parton) continue;
      Candidate *candidate = toCandidate(particle);
      if (stored) {
        link(*candidate, event, i);
        all->Add(candidate);
      }
      if (seen) stable->Add(candidate);
      if (parton) partons->Add(candidate);
    }
  }

  // Stores one B meson alone, and lets the detector see the forward particles that are not its
  // decay products.
  void convertAround(const Pythia8::Event &event, int meson) {
    all->Add(toCandidate(event[meson]));
    std::vector<bool> decayProduct(event.size());
    for (int i : event[meson].daughterListRecursive()) decayProduct[i] = true;
    for (int i = 1; i < event.size(); ++i)
      if (event[i].isFinal() && event[i].isCharged() && event[i].eta() > 1.5 && !decayProduct[i])
        stable->Add(toCandidate(event[i]));
  }

 private:
  static bool isParton(const Pythia8::Particle &p) { return p.idAbs() <= 5 || p.id() == 21; }

  // Numbers the particles that are stored. A pruned record has the beams, the hard process, every
  // copy of each resonance and of its taus with all their daughters, and the harder neutrinos,
  // final partons and heavy hadrons. Readers take the beams as the sign that it has hadrons.
  void choose(const Pythia8::Event &event) {
    std::vector<bool> keep(event.size(), !prune);
    for (int i = 1; prune && i < event.size(); ++i) {
      const Pythia8::Particle &p = event[i];
      const bool hard = p.statusAbs() >= 21 && p.statusAbs() <= 29;
      const bool neutrino = p.isFinal() && p.isLepton() && p.isNeutral() && p.pT() > 1.0;
      const bool finalParton = isParton(p) && p.isFinalPartonLevel() && p.pT() > 5.0;
      const bool heavyHadron = p.pT() > 2.0 && labellingFlavour(event, i);
      if (i <= 2 || hard || neutrino || finalParton || heavyHadron) keep[i] = true;
      if (p.isResonance() || (p.idAbs() == 15 && keep[i])) {
        keep[i] = true;
        for (int daughter : p.daughterList()) keep[daughter] = true;
      }
    }
    position.assign(event.size(), -1);
    for (int i = 1, next = 0; i < event.size(); ++i)
      if (keep[i]) position[i] = next++;
  }

  // A link that would point at a dropped particle is -1, so D1..D2 is complete or absent.
  void link(Candidate &candidate, const Pythia8::Event &event, int i) const {
    const Pythia8::Particle &particle = event[i];
    candidate.M1 = position[particle.mother1()];
    candidate.M2 = position[particle.mother2()];
    bool complete = true;
    if (prune)
      for (int daughter : particle.daughterList()) complete &= position[daughter] >= 0;
    candidate.D1 = complete ? position[particle.daughter1()] : -1;
    candidate.D2 = complete ? position[particle.daughter2()] : -1;
  }

  Candidate *toCandidate(const Pythia8::Particle &p) const {
    Candidate *candidate = factory->NewCandidate();
    candidate->PID = p.id();
    candidate->Status = p.statusHepMC();
    candidate->Charge = p.chargeType() / 3;
    candidate->Mass = p.m();
    candidate->Momentum.SetPxPyPzE(p.px(), p.py(), p.pz(), p.e());
    candidate->Position.SetXYZT(p.xProd(), p.yProd(), p.zProd(), p.tProd());
    candidate->DecayPosition.SetXYZT(p.xDec(), p.yDec(), p.zDec(), p.tDec());
    return candidate;
  }

  DelphesFactory *factory;
  TObjArray *all, *stable, *partons;
  bool prune;
  std::vector<int> position;
};
