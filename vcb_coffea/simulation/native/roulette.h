// Enrichment: at every step of an event's making, end it with some probability, or raise its weight.
#pragma once

#include <limits>
#include <stdexcept>

#include "Pythia8/Pythia.h"
#include "showers.h"
#include "worth.h"

class Roulette : public Pythia8::UserHooks {
 public:
  Roulette(const Pythia8::Event &process, ShowerState &shower, bool boosted, double generosity)
      : process(process), shower(shower), boosted(boosted), generosity(generosity) {
    // The surplus of b quarks rests on how this release's shower draws a flavour.
    if (PYTHIA_VERSION_INTEGER != 8312) throw std::runtime_error("--enrich needs Pythia 8.312");
    shower.bottomFactor = [this](const Pythia8::Vec4 &gluon, double scale) {
      return mostOffered() * worth::bottomSource(gluon, scale);
    };
    shower.largestBottomFactor = [this](double scale) {
      return scale > LOWEST_FAVOURED_SCALE ? std::max(int(std::ceil(mostOffered())), 1) : 1;
    };
  }

  double weight() const { return infoPtr->weight() * factor; }
  bool hasEndedEvent() const { return ended; }

  // The last decision, which spares Delphes and the taggers.
  bool keepsComplete(const Pythia8::Event &event) {
    return !ends(particleOutlook(partons, event, boosted));
  }

  bool canVetoProcessLevel() override { return true; }
  bool doVetoProcessLevel(Pythia8::Event &) override {
    factor = 1;
    return ends(partonOutlook(process, process, std::numeric_limits<double>::infinity()));
  }

  // A g -> b bbar that was offered k times too often has a true chance of 1 / k. It is taken with
  // the chance that gives the event its aim, and either outcome gets true over actual as a weight.
  bool canVetoFSREmission() override { return true; }
  bool doVetoFSREmission(int first, const Pythia8::Event &event, int, bool inDecay) override {
    const Pythia8::Particle &radiator = event[event[first].mother1()];
    if (shower.offered == 1 || event[first].idAbs() != 5 || !radiator.isGluon()) return false;
    const Outlook outlook =
        inDecay ? withDecays(event) : partonOutlook(process, event, shower.scale);
    const double truly = 1 / shower.offered;
    const double wanted = truly * aimedWeight() * worthOf(outlook).now;
    const double chance = std::max(std::min(wanted, MOST_TAKEN), truly);
    const bool taken = rndmPtr->flat() < chance;
    factor *= taken ? truly / chance : (1 - truly) / (1 - chance);
    return !taken;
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
    partons = withDecays(event);
    const bool vetoed = ends(partons);
    partons.scale = 0;
    return vetoed;
  }

 private:
  static constexpr int IN_RESONANCE_DECAY = 5;
  // Weights may lie this far below their aim. Otherwise every dip of the worth would raise them.
  static constexpr double TOLERANCE = 0.75;
  // Of the offers of g -> b bbar. Taking more would make the events that refuse one heavy.
  static constexpr double MOST_TAKEN = 0.35;
  static constexpr double LARGEST_FACTOR = 70, LOWEST_FAVOURED_SCALE = 1.5;

  // The weight that sets how much b quarks are favoured. Each refusal raises the true one, which
  // would run away if they were not favoured less once it is past its aim.
  double aimedWeight() const {
    const double excess = std::max(std::abs(weight()) * latest.now, 1.0);
    return std::abs(weight()) / (excess * excess);
  }

  double mostOffered() const {
    return std::min(aimedWeight() * latest.withBottom / MOST_TAKEN, LARGEST_FACTOR);
  }

  Outlook withDecays(const Pythia8::Event &event) const {
    Outlook outlook = partons;
    outlook.extraBottoms = partonOutlook(process, event, 0).extraBottoms;
    return outlook;
  }

  worth::Worth worthOf(const Outlook &outlook) const {
    return boosted ? worth::boosted(outlook, generosity) : worth::resolved(outlook, generosity);
  }

  bool ends(const Outlook &outlook) {
    latest = worthOf(outlook);
    const double lowest = boosted ? worth::LOWEST_BOOSTED : worth::LOWEST_RESOLVED;
    const double chance = std::abs(weight()) * std::max(latest.now, lowest);
    ended = chance < TOLERANCE && rndmPtr->flat() >= chance;
    if (chance < TOLERANCE) factor /= chance;
    return ended;
  }

  const Pythia8::Event &process;
  ShowerState &shower;
  const bool boosted;
  const double generosity;
  Outlook partons;
  worth::Worth latest{};
  double factor = 1;
  bool ended = false;
};
