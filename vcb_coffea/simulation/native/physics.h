// What Pythia lacks: the tW process, semileptonic decays of either charge, and event filters.
#pragma once

#include "Pythia8/Pythia.h"

// Redraws the decays until exactly one W decays to leptons. Unlike a veto of the whole event,
// this leaves the cross section alone.
class OneLeptonicW : public Pythia8::UserHooks {
  bool canVetoResonanceDecays() override { return true; }
  bool doVetoResonanceDecays(Pythia8::Event &process) override {
    int leptonic = 0;
    for (int i = 0; i < process.size(); ++i)
      leptonic += process[i].idAbs() == 24 && process[process[i].daughter1()].isLepton();
    return leptonic != 1;
  }
};

// g b -> t W- and its conjugate at leading order, with a massless b and |Vtb| = 1.
class GluonBottomToTopW : public Pythia8::Sigma2Process {
 public:
  // The squared amplitude summed over spins, without couplings and colour. `u` is the squared
  // momentum of the exchanged top.
  static double amplitudeSquared(double s, double u, double top2, double w2) {
    const double a = top2 - u, ratio = top2 / w2;
    const double born = (top2 - w2) * (2.0 + ratio);
    const double eikonal = (s + u - w2) / (s * a) - top2 / (a * a);
    return 2.0 * (2.0 + ratio) * (s / a + a / s) - 4.0 * ratio + 4.0 * born * eikonal;
  }

  double sigmaHat() override {
    if (std::abs(bottom()) != 5) return 0.0;
    // Pythia's t is measured from the first incoming parton to the top.
    const double exchanged = id1 == 21 ? tH : uH;
    return M_PI * alpS * alpEM / (48.0 * coupSMPtr->sin2thetaW() * sH2) *
           amplitudeSquared(sH, exchanged, s3, s4);
  }

  void setIdColAcol() override {
    const int sign = bottom() > 0 ? 1 : -1;
    setId(id1, id2, 6 * sign, -24 * sign);
    if (id1 == 21) setColAcol(2, 1, 1, 0, 2, 0, 0, 0);
    else setColAcol(1, 0, 2, 1, 2, 0, 0, 0);
    if (sign < 0) swapColAcol();
  }

  double weightDecay(Pythia8::Event &process, int first, int last) override {
    const bool fromTop = process[process[first].mother1()].idAbs() == 6;
    return fromTop ? weightTopDecay(process, first, last) : 1.0;
  }

  std::string name() const override { return "g b -> t W"; }
  int code() const override { return 10001; }
  std::string inFlux() const override { return "qg"; }
  int id3Mass() const override { return 6; }
  int id4Mass() const override { return 24; }

 private:
  int bottom() const { return id1 == 21 ? id2 : id1; }
};

inline bool hasLepton(const Pythia8::Event &event, double minPt) {
  for (int i = 0; i < event.size(); ++i) {
    const Pythia8::Particle &p = event[i];
    const bool light = p.idAbs() == 11 || p.idAbs() == 13;
    if (light && p.isFinal() && p.pT() > minPt && std::abs(p.eta()) < 2.7) return true;
  }
  return false;
}

// The B0 or Bs of highest pT within LHCb's acceptance, or 0. An event whose meson flies backwards
// is turned around.
inline int findForwardB(Pythia8::Event &event) {
  int best = 0;
  for (int i = 1; i < event.size(); ++i) {
    const Pythia8::Particle &p = event[i];
    if (p.idAbs() != 511 && p.idAbs() != 531) continue;
    const bool accepted = p.pT() > 2.0 && std::abs(p.eta()) > 2.0 && std::abs(p.eta()) < 5.0;
    if (accepted && (!best || p.pT() > event[best].pT())) best = i;
  }
  if (best && event[best].pz() < 0) event.rot(M_PI, 0.0);
  return best;
}
