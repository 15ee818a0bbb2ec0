// How much an event is worth to each channel's fit. A sample aims at weights of 1 / worth.
//
// The best worth is the root mean square of what such events add to the error on |Vcb|, so
// probabilities enter by their square root. Any worth above zero leaves a sample unbiased: these
// numbers decide only how the CPU is spent.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "outlook.h"

namespace worth {

// No event is worth less. That bounds the weights, and so the noise of any yield outside the fits.
constexpr double LOWEST_RESOLVED = 0.003, LOWEST_BOOSTED = 0.0005;

// 1 from `edge` on. Below it, this falls by about a factor e for each `softness` that x is short.
inline double above(double x, double edge, double softness) {
  return x >= edge ? 1 : std::pow(std::max(x, 0.0) / edge, 1 / softness);
}

inline double below(double x, double edge, double softness) { return above(edge, x, softness); }

// How far the rest of the shower can still move a momentum, in relative terms.
inline double blur(const Outlook &event) { return 0.08 + 0.12 * std::min(event.scale / 100, 1.0); }

inline double accepted(const Pythia8::Vec4 &p, double minPt, double softness) {
  return above(p.pT(), minPt, softness) * below(std::abs(p.eta()), 2.45, softness / 2);
}

inline double trigger(const Outlook &event) {
  // A hard recoil can bring any lepton into reach.
  double best = std::clamp(event.scale / 300, 0.04, 0.4);
  for (const Object &lepton : event.leptons) {
    // A third of taus give an electron or a muon, with a third of their momentum.
    const double found = lepton.id == 15
                             ? 0.45 * accepted(lepton.p, 110, 0.7)
                             : accepted(lepton.p, lepton.id == 11 ? 31 : 23, blur(event));
    // Until the shower has settled, a jet beside the lepton can still move away.
    const auto spoils = [&](const Cluster &jet) {
      return jet.p.pT() > 0.3 * lepton.p.pT() && deltaR(jet.p, lepton.p) < 0.4;
    };
    const bool crowded = event.scale > 0 && event.scale < 25 &&
                         std::any_of(event.jets.begin(), event.jets.end(), spoils);
    best = std::max(best, found * (crowded ? 0.25 : 1));
  }
  return best;
}

inline double fourJets(const Outlook &event) {
  std::array<double, 5> chance{1};  // of 0 to 3 jets, and of 4 or more
  const auto add = [&](double passes) {
    chance[4] += chance[3] * passes;
    for (int n = 3; n >= 0; --n) chance[n] += ((n ? chance[n - 1] : 0) - chance[n]) * passes;
  };
  for (const Cluster &jet : event.jets)
    if (jet.p.pT() > 10) add(accepted(jet.p, 28, 0.08 + blur(event)));
  // Jets that the shower has yet to make.
  const double later = event.scale > 0 ? 0.025 + 0.25 * above(event.scale, 30, 0.5) : 0.002;
  for (int n = 0; n < 4; ++n) add(later);
  return std::max(std::sqrt(chance[4]), 0.04);
}

// Of the extra b quark that is most likely to make a jet.
inline double extraBottom(const Outlook &event) {
  double best = 0;
  for (const Cluster &jet : event.extraBottoms) {
    double likeSignal = 0;
    if (event.up) {
      const double mass = (jet.p + event.up->p).mCalc();
      likeSignal = above(mass, 50, 0.3) * below(mass, 110, 0.2);
    }
    const double seen = accepted(jet.p, 22, 0.22) * above(jet.extraBottomPt, 7, 0.3);
    // Until the shower has settled, a recoil or a neighbour can still make a jet of a soft one.
    const double least = event.scale > SETTLED_SCALE ? 0.15 : 0.06;
    best = std::max(best, std::max(seen, least) * (0.85 + 0.3 * likeSignal));
  }
  return best;
}

// How likely it is that a gluon that splits into b quarks at this scale gives a b jet.
inline double bottomSource(const Pythia8::Vec4 &gluon, double scale) {
  return above(gluon.pT() + 2 * scale, 24, 0.3) * below(std::abs(gluon.eta()), 3, 0.2);
}

struct Worth {
  double now;
  // What the event would be worth with an extra b quark, which sets the rates that make one.
  double withBottom;
};

// An extra b jet that has the mass of a top quark with the hadronic top's b and the W's up quark.
// A twentieth of tt+b is like that, and gives most of the simulation's error on |Vcb|.
inline double mimicsSignal(const Outlook &event) {
  if (!event.up || !event.topBottom) return 0;
  const auto likeW = [&](const Pythia8::Vec4 &bottom) {
    const double mass = (bottom + event.up->p).mCalc();
    return above(mass, 62, 0.15) * below(mass, 105, 0.1);
  };
  double best = 0;
  for (const Cluster &jet : event.extraBottoms) {
    const double mass = (jet.p + event.up->p + event.topBottom->p).mCalc();
    const double likeTop = above(mass, 145, 0.12) * below(mass, 200, 0.08);
    // Either b can pass for the W's. A search at another mass needs the rest too.
    const double pair = 0.5 + 0.5 * std::max(likeW(jet.p), likeW(event.topBottom->p));
    const double seen = accepted(jet.p, 27, 0.2) * above(jet.extraBottomPt, 20, 0.25);
    best = std::max(best, seen * likeTop * pair);
  }
  return best;
}

// What the hadronic top's quarks promise. A signal needs its jets. A background passes for one if
// it has the c and the b jet, and more easily if it has lost the W's other jet.
inline double decayQuarks(const Outlook &event, bool isSignal) {
  const double softness = 0.08 + blur(event);
  double found = 1;
  for (const auto &quark : {event.up, event.topBottom}) {
    const double seen = quark ? accepted(quark->p, 22, softness) : 1;
    found *= isSignal ? 0.8 + 0.2 * seen : 0.4 + 0.6 * seen;
  }
  if (isSignal || !event.up || !event.down) return found;
  return found * (event.up->id == 4 ? 1 : 0.35) * (1 - 0.3 * accepted(event.down->p, 35, softness));
}

// Above 1, a worth is reached by favouring the branchings to b.
constexpr double PLAIN = 0.06, WITH_BOTTOM = 1.8, LIKE_SIGNAL = 10;

inline Worth resolved(const Outlook &event, double generosity) {
  const bool isSignal = event.down && event.down->id == 5 && event.up && event.up->id == 4;
  const double common = trigger(event) * decayQuarks(event, isSignal);
  const double jets = std::min(generosity * fourJets(event), 1.0);
  if (isSignal) return {common * jets, 0};
  // The initial-state shower makes its b quarks above about 15 GeV, and cannot favour them,
  // so events wait until then. A few come later, from other interactions and from hard gluons.
  double late = 0;
  if (event.scale > SETTLED_SCALE) {
    late = 0.06;
    for (const Pythia8::Vec4 &gluon : event.gluons)
      late += 0.08 * std::min(event.scale / 6, 2.0) * bottomSource(gluon, event.scale);
  }
  const double plain = std::min(std::max(generosity * PLAIN, late), 1.0);
  const double waiting = std::clamp(std::pow(event.scale / 20, 2), plain, 1.0);
  const double bottom =
      std::max(WITH_BOTTOM * extraBottom(event), LIKE_SIGNAL * mimicsSignal(event));
  return {common * jets * std::max(bottom, waiting), LIKE_SIGNAL * common};
}

// The worth of a W candidate that holds these two quarks.
inline double pairWorth(const Object &a, const Object &b, bool fromW) {
  const bool charm = a.id == 4 || b.id == 4, bottom = a.id == 5 || b.id == 5;
  return charm && bottom ? 1 : !fromW ? 0.12 : charm ? 0.25 : 0.12;
}

constexpr double OTHER_CANDIDATE = 0.06;

template <class Visit>
void forEachPair(const Outlook &event, Visit visit) {
  if (!event.up || !event.down) return;
  visit(*event.up, *event.down, true);
  if (!event.topBottom) return;
  visit(*event.topBottom, *event.up, false);
  visit(*event.topBottom, *event.down, false);
}

inline double contentWorth(const Outlook &event, const Pythia8::Vec4 &jet) {
  double content = OTHER_CANDIDATE;
  forEachPair(event, [&](const Object &a, const Object &b, bool fromW) {
    if (deltaR(a.p, jet) < 0.85 && deltaR(b.p, jet) < 0.85)
      content = std::max(content, pairWorth(a, b, fromW));
  });
  return content;
}

// A pair that is too soft by itself makes a candidate with radiation, present or still to come.
inline double withRadiation(const Outlook &event, const Object &a, const Object &b) {
  const Pythia8::Vec4 pair = a.p + b.p;
  const double together = below(deltaR(a.p, b.p), 1.4, 0.08);
  if (together < 0.01) return 0;
  Pythia8::Vec4 around;
  for (const Cluster &jet : event.jets)
    if (deltaR(jet.p, pair) < 1.1) around += jet.p;
  const double lacking = std::max(200 - around.pT(), 25.0);
  const double toCome = 0.15 * above(event.scale, lacking, 0.5) * accepted(pair, 60, 0.2);
  return together * std::max(0.3 * accepted(around, 190, blur(event)), toCome);
}

inline double likelyCandidate(const Outlook &event) {
  const double softness = blur(event);
  double best = 0;
  // Unrelated jets can overlap, and radiation that is still to come can join them.
  const double later = 0.25 * std::min(event.scale, 200.0);
  for (const Cluster &jet : clustered(event.jets, 0.9)) {
    if (jet.p.pT() < 60) continue;
    const double other = OTHER_CANDIDATE * accepted(jet.p, 185 - later, 0.06 + softness);
    best = std::max({best, other, 0.5 * contentWorth(event, jet.p) * accepted(jet.p, 195, softness)});
  }
  forEachPair(event, [&](const Object &a, const Object &b, bool fromW) {
    const Pythia8::Vec4 pair = a.p + b.p;
    // A pair that is too soft now closes up if a recoil takes it to the threshold.
    const double opening = deltaR(a.p, b.p) * std::min(pair.pT() / 200, 1.0);
    const double merges = below(opening, 0.9, 0.1);
    const double massive = 0.35 + 0.65 * above(pair.mCalc(), 58, 0.2);
    const double alone = accepted(pair, 195, softness) * merges * massive;
    best = std::max(best, pairWorth(a, b, fromW) * std::max(alone, withRadiation(event, a, b)));
  });
  return best;
}

inline double actualCandidate(const Outlook &event) {
  double best = 0;
  for (const Cluster &jet : *event.largeJets) {
    const double mass = jet.p.mCalc();
    const double massive = 0.2 + 0.8 * above(mass, 60, 0.1) * below(mass, 140, 0.08);
    best = std::max(best, contentWorth(event, jet.p) * accepted(jet.p, 190, 0.07) * massive);
  }
  return best;
}

inline Worth boosted(const Outlook &event, double generosity) {
  const double candidate = event.largeJets ? actualCandidate(event) : likelyCandidate(event);
  // Hard radiation can make a candidate of any event.
  const double floor = 0.002 + 0.06 * above(event.scale, 150, 0.4);
  const double plain = trigger(event) * std::min(generosity * std::max(candidate, floor), 1.0);
  return {plain * (1 + 3 * extraBottom(event)), 3 * plain};
}

}  // namespace worth
