// Pythia's own showers, with two additions. They spend less time on variation weights, and they
// can offer g -> b bbar more often than it occurs.
#pragma once

#include <functional>

#include "Pythia8/Pythia.h"
#include "Pythia8/SimpleSpaceShower.h"
#include "Pythia8/SimpleTimeShower.h"

struct ShowerState {
  // The evolution scale of the latest branching, in GeV.
  double scale = 0;
  // The factor on the rate of g -> b bbar below a scale: for one gluon, and the most for any.
  std::function<double(const Pythia8::Vec4 &gluon, double scale)> bottomFactor;
  std::function<int(double scale)> largestBottomFactor;
  // The factor with which the latest g -> b bbar was offered. Whoever set it must undo it.
  double offered = 1;
};

// Pythia's own enhancement stops at the b mass, and a tenth of tt+b is made below it. So we need
// two private members, which C++ lets an explicit instantiation name.
int &gluonFlavours(Pythia8::SimpleTimeShower &);
const Pythia8::TimeDipoleEnd *proposedDipole(const Pythia8::SimpleTimeShower &);

template <auto flavours, auto dipole>
struct ShowerMembers {
  friend int &gluonFlavours(Pythia8::SimpleTimeShower &shower) { return shower.*flavours; }
  friend const Pythia8::TimeDipoleEnd *proposedDipole(const Pythia8::SimpleTimeShower &shower) {
    return shower.*dipole;
  }
};
template struct ShowerMembers<&Pythia8::SimpleTimeShower::nGluonToQuark,
                              &Pythia8::SimpleTimeShower::dipSel>;

// With variations, most trials are rejected, and Pythia then asks every shower for a new one.
// While the event is unchanged, the others' last answers still hold.
class NextTrial {
 public:
  // The trial between the scales `from` and `to`, or 0. `search` finds one between two scales.
  template <class Search>
  double find(const Pythia8::Event &event, double from, double to, Search search) {
    if (event.size() != size || from > searchedFrom || from < scale) scale = 0, searchedTo = from;
    size = event.size();
    searchedFrom = from;
    if (scale == 0 && to < searchedTo) {
      const double start = std::min(from, searchedTo);
      searchedTo = start > LOWEST_AHEAD ? std::min(to, AHEAD * start) : to;
      scale = search(start, searchedTo);
    }
    return scale > to ? scale : 0;
  }

  // Its scale, for the shower that is about to use it up.
  double take() {
    forget();
    return scale;
  }

  void forget() { size = -1; }

 private:
  // How far a search looks past `to`. At low scales the event changes too often for that to pay.
  static constexpr double AHEAD = 0.6, LOWEST_AHEAD = 3;
  int size = -1;
  double scale = 0, searchedFrom = 0, searchedTo = 0;
};

class FinalStateShower : public Pythia8::SimpleTimeShower {
 public:
  explicit FinalStateShower(ShowerState &state) : state(state) {}

  void init(Pythia8::BeamParticle *first, Pythia8::BeamParticle *second) override {
    SimpleTimeShower::init(first, second);
    varied = doUncertainties;
    favoursBottom = state.bottomFactor && gluonFlavours(*this) == 5;
  }

  void prepare(int system, Pythia8::Event &event, bool limited) override {
    next.forget();
    SimpleTimeShower::prepare(system, event, limited);
  }

  double pTnext(Pythia8::Event &event, double from, double to, bool first, bool trial) override {
    const auto search = [&](double scale, double end) {
      doUncertainties = varied && scale * scale > uVarpTmin2;
      // Each flavour of a gluon's splitting has one trial rate, and all past the fourth are b.
      const int largest = favoursBottom ? state.largestBottomFactor(scale) : 1;
      if (favoursBottom) gluonFlavours(*this) = 4 + largest;
      do scale = SimpleTimeShower::pTnext(event, scale, end, first, trial);
      while (scale > 0 && isSurplus(event, scale, largest));
      return scale;
    };
    return next.find(event, from, to, search);
  }

  bool branch(Pythia8::Event &event, bool interleaved) override {
    state.scale = next.take();
    return SimpleTimeShower::branch(event, interleaved);
  }

 private:
  // Thins the trials of g -> b bbar from the largest factor down to their own gluon's.
  bool isSurplus(const Pythia8::Event &event, double scale, int largest) {
    const Pythia8::TimeDipoleEnd &dipole = *proposedDipole(*this);
    state.offered = 1;
    if (largest == 1 || dipole.flavour != 5 || !event[dipole.iRadiator].isGluon()) return false;
    const double wanted = state.bottomFactor(event[dipole.iRadiator].p(), scale);
    state.offered = std::clamp<double>(wanted, 1, largest);
    return rndmPtr->flat() * largest >= state.offered;
  }

  ShowerState &state;
  bool varied = false, favoursBottom = false;
  NextTrial next;
};

class InitialStateShower : public Pythia8::SimpleSpaceShower {
 public:
  explicit InitialStateShower(ShowerState &state) : state(state) {}

  void init(Pythia8::BeamParticle *first, Pythia8::BeamParticle *second) override {
    SimpleSpaceShower::init(first, second);
    varied = doUncertainties;
  }

  void prepare(int system, Pythia8::Event &event, bool limited) override {
    next.forget();
    SimpleSpaceShower::prepare(system, event, limited);
  }

  double pTnext(Pythia8::Event &event, double from, double to, int count, bool trial) override {
    const auto search = [&](double scale, double end) {
      doUncertainties = varied && scale * scale > uVarpTmin2;
      return SimpleSpaceShower::pTnext(event, scale, end, count, trial);
    };
    return next.find(event, from, to, search);
  }

  bool branch(Pythia8::Event &event) override {
    state.scale = next.take();
    return SimpleSpaceShower::branch(event);
  }

 private:
  ShowerState &state;
  bool varied = false;
  NextTrial next;
};

class Showers : public Pythia8::SimpleShowerModel {
 public:
  explicit Showers(ShowerState &state) : state(state) {}

  bool init(Pythia8::MergingPtr merging, Pythia8::MergingHooksPtr hooks, Pythia8::PartonVertexPtr,
            Pythia8::WeightContainer *) override {
    mergingPtr = merging;
    mergingHooksPtr = hooks;
    timesPtr = std::make_shared<FinalStateShower>(state);
    timesDecPtr = std::make_shared<FinalStateShower>(state);
    spacePtr = std::make_shared<InitialStateShower>(state);
    registerSubObject(*timesPtr);
    registerSubObject(*timesDecPtr);
    registerSubObject(*spacePtr);
    return true;
  }

 private:
  ShowerState &state;
};
