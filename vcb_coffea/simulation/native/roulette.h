// Enrichment: at every step of an event's making, end it with some probability, or raise its weight.
#pragma once

#include <limits>

#include "Pythia8/Pythia.h"
#include "showers.h"
#include "worth.h"

class Roulette : public Pythia8::UserHooks {
 public:
  Roulette(const Pythia8::Event &process, ShowerState &shower, bool boosted, double generosity)
      : process(process), shower(shower), boosted(boosted), generosity(generosity) {
    shower.bottomBoost = [this] { return std::clamp(weight() * latest.withBottom, 1.0, 40.0); };
  }

  // Pythia's weight, over the probability that the event has come this far.
  double weight() const { return infoPtr->weight() / survival; }
  bool hasEndedEvent() const { return ended; }

  // The last decision, which spares Delphes and the taggers.
  bool keepsComplete(const Pythia8::Event &event) {
    return !ends(particleOutlook(partons, event, boosted));
  }

  bool canVetoProcessLevel() override { return true; }
  bool doVetoProcessLevel(Pythia8::Event &) override {
    survival = 1;
    return ends(partonOutlook(process, process, std::numeric_limits<double>::infinity()));
  }

  bool canVetoStep() override { return true; }
  int numberVetoStep() override { return 1000; }
  bool doVetoStep(int place, int, int, const Pythia8::Event &event) override {
    return place != IN_RESONANCE_DECAY && shower.scale > SETTLED_SCALE / 2 &&
           ends(partonOutlook(process, event, shower.scale));
  }

  // The hard system may stop radiating early, but multiparton interactions nearly always follow.
  bool canVetoPT() override { return true; }
  double scaleVetoPT() override { return SETTLED_SCALE; }
  bool doVetoPT(int place, const Pythia8::Event &event) override {
    return place != IN_RESONANCE_DECAY && ends(partonOutlook(process, event, SETTLED_SCALE));
  }

  bool canVetoPartonLevelEarly() override { return true; }
  bool doVetoPartonLevelEarly(const Pythia8::Event &event) override {
    partons = partonOutlook(process, event, SETTLED_SCALE);
    return false;
  }

  // The resonances have now showered too, and may have given extra b quarks.
  bool canVetoPartonLevel() override { return true; }
  bool doVetoPartonLevel(const Pythia8::Event &event) override {
    partons.extraBottoms = partonOutlook(process, event, 0).extraBottoms;
    const bool vetoed = ends(partons);
    partons.scale = 0;
    return vetoed;
  }

 private:
  static constexpr int IN_RESONANCE_DECAY = 5;
  // Weights may lie this far below their aim. Otherwise every dip of the worth would raise them.
  static constexpr double TOLERANCE = 0.75;

  bool ends(const Outlook &outlook) {
    latest = boosted ? worth::boosted(outlook, generosity) : worth::resolved(outlook, generosity);
    const double lowest = boosted ? worth::LOWEST_BOOSTED : worth::LOWEST_RESOLVED;
    const double chance = std::abs(weight()) * std::max(latest.now, lowest);
    ended = chance < TOLERANCE && rndmPtr->flat() >= chance;
    if (chance < TOLERANCE) survival *= chance;
    return ended;
  }

  const Pythia8::Event &process;
  ShowerState &shower;
  const bool boosted;
  const double generosity;
  Outlook partons;
  worth::Worth latest{};
  double survival = 1;
  bool ended = false;
};
