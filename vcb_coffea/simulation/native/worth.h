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
  double best = 0.03;
  for (const Object &lepton : event.leptons) {
    // A third of taus give an electron or a muon, with a third of their momentum.
    const double found = lepton.id == 15
                             ? 0.45 * accepted(lepton.p, 110, 0.7)
                             : accepted(lepton.p, lepton.id == 11 ? 31 : 23, blur(event));
    best = std::max(best, found);
  }
  return best;
}

inline double fourJets(const Outlook &event) {
  std::array<double, 5> chance{1};  // of 0 to 3 jets, and of 4 or more
  const auto add = [&](double passes) {
    chance[4] += chance[3] * passes;
    for (int n = 3; n >= 0; --n) chance[n] += ((n ? chance[n - 1] : 0) - chance[n]) * passes;
  };
  for (const Pythia8::Vec4 &jet : event.jets) add(accepted(jet, 28, 0.08 + blur(event)));
  // Jets that the shower has yet to make.
  const double later = event.scale > 0 ? 0.025 + 0.25 * above(event.scale, 30, 0.5) : 0.002;
  for (int n = 0; n < 4; ++n) add(later);
  return std::max(std::sqrt(chance[4]), 0.04);
}

// An extra b quark matters most if it can pass for the W's own.
inline double extraBottom(const Outlook &event) {
  double best = 0;
  for (const Pythia8::Vec4 &b : event.extraBottoms) {
    double likeSignal = 0;
    if (event.up) {
      const double mass = (b + event.up->p).mCalc();
      likeSignal = above(mass, 50, 0.3) * below(mass, 110, 0.2);
    }
    best = std::max(best, (0.15 + 0.85 * accepted(b, 12, 0.4)) * (0.7 + 0.6 * likeSignal));
  }
  return best;
}

struct Worth {
  double now;
  // What the event would be worth with an extra b quark, which sets the rates that make one.
  double withBottom;
};

// With and without an extra b quark. Above 1, it is reached by favouring the branchings to b.
constexpr double WITH_BOTTOM = 2.5, PLAIN = 0.07;

inline Worth resolved(const Outlook &event, double generosity) {
  const double flavour = event.up && event.up->id != 4 ? 0.45 : 1;
  double decayJets = 1;
  for (const auto &quark : {event.up, event.topBottom})
    if (quark) decayJets *= 0.6 + 0.4 * accepted(quark->p, 22, 0.08 + blur(event));
  const double common = trigger(event) * flavour * decayJets;
  const double jets = std::min(generosity * fourJets(event), 1.0);
  if (event.down && event.down->id == 5) return {common * jets, 0};
  // The initial-state shower makes its b quarks above about 15 GeV, and can favour them only a
  // little, so events wait until then. Later ones come from g -> b bbar, which is freely favoured.
  const double plain = std::min(generosity * PLAIN, 1.0);
  const double waiting = std::clamp(std::pow(event.scale / 22, 2), plain, 1.0);
  return {common * jets * std::max(WITH_BOTTOM * extraBottom(event), waiting), WITH_BOTTOM * common};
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

inline double likelyCandidate(const Outlook &event) {
  const double softness = blur(event);
  double best = 0;
  for (const Pythia8::Vec4 &jet : event.jets)
    best = std::max(best, OTHER_CANDIDATE * accepted(jet, 175, softness));
  forEachPair(event, [&](const Object &a, const Object &b, bool fromW) {
    const Pythia8::Vec4 pair = a.p + b.p;
    // A pair that is too soft now closes up if a recoil takes it to the threshold.
    const double opening = deltaR(a.p, b.p) * std::min(pair.pT() / 200, 1.0);
    const double merges = below(opening, 0.9, 0.1);
    const double massive = 0.35 + 0.65 * above(pair.mCalc(), 58, 0.2);
    best = std::max(best, pairWorth(a, b, fromW) * accepted(pair, 195, softness) * merges * massive);
  });
  return best;
}

inline double actualCandidate(const Outlook &event) {
  double best = 0;
  for (const Pythia8::Vec4 &jet : *event.largeJets) {
    double content = OTHER_CANDIDATE;
    forEachPair(event, [&](const Object &a, const Object &b, bool fromW) {
      if (deltaR(a.p, jet) < 0.85 && deltaR(b.p, jet) < 0.85)
        content = std::max(content, pairWorth(a, b, fromW));
    });
    const double massive = 0.2 + 0.8 * above(jet.mCalc(), 60, 0.1) * below(jet.mCalc(), 140, 0.08);
    best = std::max(best, content * accepted(jet, 190, 0.07) * massive);
  }
  return best;
}

inline Worth boosted(const Outlook &event, double generosity) {
  const double candidate = event.largeJets ? actualCandidate(event) : likelyCandidate(event);
  // Hard radiation can make a candidate of any event.
  const double floor = 0.002 + 0.015 * above(event.scale, 150, 0.3);
  const double plain = trigger(event) * std::min(generosity * std::max(candidate, floor), 1.0);
  return {plain * (1 + 3 * extraBottom(event)), 3 * plain};
}

}  // namespace worth
