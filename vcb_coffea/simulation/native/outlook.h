// What can be told about an event's final state, at any point of its making.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "Pythia8/Pythia.h"
#include "hadrons.h"

struct Object {
  Pythia8::Vec4 p;
  int id;  // without its sign
};

inline double deltaR(const Pythia8::Vec4 &a, const Pythia8::Vec4 &b) {
  return Pythia8::REtaPhi(a, b);
}

// Partons that are close enough to end in one jet.
struct Cluster {
  Pythia8::Vec4 p;
  // The hardest b quark in it that no top or W decay gave.
  double extraBottomPt = 0;
};

// Each parton joins the first harder one that is within the radius.
inline std::vector<Cluster> clustered(std::vector<Cluster> partons, double radius) {
  std::sort(partons.begin(), partons.end(),
            [](const Cluster &a, const Cluster &b) { return a.p.pT2() > b.p.pT2(); });
  std::vector<Cluster> clusters;
  std::vector<std::pair<double, double>> seeds;
  for (const Cluster &parton : partons) {
    const double eta = parton.p.eta(), phi = parton.p.phi();
    const auto seed = std::find_if(seeds.begin(), seeds.end(), [&](const auto &at) {
      const double turn = M_PI - std::abs(M_PI - std::abs(phi - at.second));
      return (eta - at.first) * (eta - at.first) + turn * turn < radius * radius;
    });
    if (seed == seeds.end()) {
      seeds.emplace_back(eta, phi);
      clusters.push_back(parton);
    } else {
      Cluster &joined = clusters[seed - seeds.begin()];
      joined = {joined.p + parton.p, std::max(joined.extraBottomPt, parton.extraBottomPt)};
    }
  }
  return clusters;
}

// Below this, in GeV, the shower changes little of what matters and takes most of its time.
constexpr double SETTLED_SCALE = 3.2;

struct Outlook {
  // The scale down to which the shower has run, in GeV. It is 0 once the event is complete.
  double scale = 0;
  std::vector<Object> leptons;
  // The quarks of the hadronic W, and the b of the top that it came from.
  std::optional<Object> up, down, topBottom;
  // The clusters of partons that may become jets, or every jet of a complete event.
  std::vector<Cluster> jets;
  // The clusters with a b quark that no top or W decay gave.
  std::vector<Cluster> extraBottoms;
  // The gluons above 5 GeV, which may yet split into b quarks.
  std::vector<Pythia8::Vec4> gluons;
  // Only for a complete event: its jets of R = 0.8, by falling pT.
  std::optional<std::vector<Cluster>> largeJets;
};

// Adds the decay products of particle i of the hard process, moved as the shower has moved it.
inline void addDecay(Outlook &outlook, const Pythia8::Event &process, int i,
                     const Pythia8::RotBstMatrix &recoil, std::optional<Object> sister = {}) {
  const auto moved = [&](int j) {
    Pythia8::Vec4 p = process[j].p();
    p.rotbst(recoil);
    return Object{p, process[j].idAbs()};
  };
  const int first = process[i].daughter1(), last = process[i].daughter2();
  for (int j = first; j > 0 && j <= last; ++j) {
    const Pythia8::Particle &product = process[j];
    if (!product.isFinal()) {
      addDecay(outlook, process, j, recoil, moved(first + last - j));
    } else if (product.isLepton()) {
      if (product.isCharged()) outlook.leptons.push_back(moved(j));
    } else {
      outlook.jets.push_back({moved(j).p});
      if (process[i].idAbs() == 6) continue;
      (product.idAbs() % 2 ? outlook.down : outlook.up) = moved(j);
      outlook.topBottom = sister;
    }
  }
}

inline bool isFromDecay(const Pythia8::Event &event, int quark) {
  while (event[quark].statusAbs() != 23 && event[event[quark].mother1()].id() == event[quark].id())
    quark = event[quark].mother1();
  return event[quark].statusAbs() == 23 && event[event[quark].mother1()].isResonance();
}

// `event` is the shower so far, or `process` itself before there is one. Pythia decays the
// resonances last, so their products are taken from `process`.
inline Outlook partonOutlook(const Pythia8::Event &process, const Pythia8::Event &event,
                             double scale) {
  Outlook outlook{scale};
  const bool showered = &event != &process;
  for (int i = 5; i < process.size() && process[i].mother1() == 3; ++i) {
    Pythia8::RotBstMatrix recoil;
    if (!process[i].isFinal()) {
      if (showered) recoil.bst(process[i].p(), event[event[i].iBotCopyId()].p());
      addDecay(outlook, process, i, recoil);
    } else if (!showered) {
      outlook.jets.push_back({process[i].p()});
    }
  }
  if (scale == 0) outlook.jets.clear();  // the decays are now in `event` too
  for (int i = 5; showered && i < event.size(); ++i) {
    const Pythia8::Particle &p = event[i];
    if (!p.isFinal() || !p.isParton() || p.idAbs() == 6) continue;
    const bool isExtraBottom = p.idAbs() == 5 && !isFromDecay(event, i);
    if (p.isGluon() && p.pT2() > 25) outlook.gluons.push_back(p.p());
    if (p.pT2() > 4) outlook.jets.push_back({p.p(), isExtraBottom ? p.pT() : 0});
  }
  outlook.jets = clustered(outlook.jets, 0.4);
  for (const Cluster &jet : outlook.jets)
    if (jet.extraBottomPt > 0) outlook.extraBottoms.push_back(jet);
  return outlook;
}

inline bool isLooselyIsolated(const Pythia8::Event &event, int lepton) {
  double nearby = 0;
  for (int i = 1; i < event.size(); ++i)
    if (i != lepton && event[i].isFinal() && event[i].isVisible() &&
        deltaR(event[i].p(), event[lepton].p()) < 0.4)
      nearby += event[i].pT();
  return nearby < 0.4 * event[lepton].pT();
}

// Replaces the leptons and jets of `outlook` by those of the complete event.
inline Outlook particleOutlook(Outlook outlook, const Pythia8::Event &event, bool largeR) {
  outlook.leptons.clear();
  for (int i = 1; i < event.size(); ++i) {
    const Pythia8::Particle &p = event[i];
    if (p.isFinal() && (p.idAbs() == 11 || p.idAbs() == 13) && p.pT() > 10 &&
        isLooselyIsolated(event, i))
      outlook.leptons.push_back({p.p(), p.idAbs()});
  }
  const double radius = largeR ? 0.8 : 0.4;
  Pythia8::SlowJet finder(-1, radius, largeR ? 100 : 10, 3.4);
  finder.analyze(event);
  std::vector<Cluster> jets;
  for (int j = 0; j < finder.sizeJet(); ++j) {
    // With two leptons there is no telling which of them will veto its jet.
    if (outlook.leptons.size() != 1 || deltaR(outlook.leptons[0].p, finder.p(j)) > 0.8 * radius)
      jets.push_back({finder.p(j)});
  }
  if (largeR) outlook.largeJets = jets;
  else outlook.jets = jets;
  return outlook;
}
