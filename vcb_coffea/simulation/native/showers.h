// Pythia's own showers, with two additions. They drop the costly bookkeeping of variation weights
// at scales where Pythia varies nothing, and they let the rate of g -> b bbar change as they go.
#pragma once

#include <functional>

#include "Pythia8/Pythia.h"
#include "Pythia8/SimpleSpaceShower.h"
#include "Pythia8/SimpleTimeShower.h"

struct ShowerState {
  // The evolution scale of the latest branching, in GeV.
  double scale = 0;
  // The factor on the rate of g -> b bbar. Pythia undoes it in the event's weight.
  std::function<double()> bottomBoost = [] { return 1.0; };
};

class FinalStateShower : public Pythia8::SimpleTimeShower {
 public:
  FinalStateShower(ShowerState &state, bool inDecays) : state(state), inDecays(inDecays) {}

  void init(Pythia8::BeamParticle *first, Pythia8::BeamParticle *second) override {
    SimpleTimeShower::init(first, second);
    varied = doUncertainties;
    headroom = overFactor;
  }

  double pTnext(Pythia8::Event &event, double from, double to, bool first, bool trial) override {
    doUncertainties = varied && from * from > uVarpTmin2;
    boost = inDecays || doUncertainties ? state.bottomBoost() : 1;
    // A rejected trial of probability P multiplies the weight by up to 1 / (1 - P). So while a
    // rate is raised, every system needs the headroom that Pythia gives only to the varied one.
    overFactor = boost > 1 ? 1 : headroom;
    overFactorEnhance = boost > 1 ? headroom : 1;
    return proposed = SimpleTimeShower::pTnext(event, from, to, first, trial);
  }

  bool branch(Pythia8::Event &event, bool interleaved) override {
    state.scale = proposed;
    return SimpleTimeShower::branch(event, interleaved);
  }

  double enhanceFactor(const std::string &name) override { return name == "fsr:G2BB" ? boost : 1; }

 private:
  ShowerState &state;
  const bool inDecays;
  bool varied = false;
  double headroom = 1, boost = 1, proposed = 0;
};

// No rate is raised here. Its trials are at times almost sure to be accepted, and a rejected one
// would then multiply the event's weight by a hundred or more.
class InitialStateShower : public Pythia8::SimpleSpaceShower {
 public:
  explicit InitialStateShower(ShowerState &state) : state(state) {}

  void init(Pythia8::BeamParticle *first, Pythia8::BeamParticle *second) override {
    SimpleSpaceShower::init(first, second);
    varied = doUncertainties;
  }

  double pTnext(Pythia8::Event &event, double from, double to, int count, bool trial) override {
    doUncertainties = varied && from * from > uVarpTmin2;
    return proposed = SimpleSpaceShower::pTnext(event, from, to, count, trial);
  }

  bool branch(Pythia8::Event &event) override {
    state.scale = proposed;
    return SimpleSpaceShower::branch(event);
  }

 private:
  ShowerState &state;
  bool varied = false;
  double proposed = 0;
};

class Showers : public Pythia8::SimpleShowerModel {
 public:
  explicit Showers(ShowerState &state) : state(state) {}

  bool init(Pythia8::MergingPtr merging, Pythia8::MergingHooksPtr hooks, Pythia8::PartonVertexPtr,
            Pythia8::WeightContainer *) override {
    mergingPtr = merging;
    mergingHooksPtr = hooks;
    timesPtr = std::make_shared<FinalStateShower>(state, false);
    timesDecPtr = std::make_shared<FinalStateShower>(state, true);
    spacePtr = std::make_shared<InitialStateShower>(state);
    registerSubObject(*timesPtr);
    registerSubObject(*timesDecPtr);
    registerSubObject(*spacePtr);
    return true;
  }

 private:
  ShowerState &state;
};
