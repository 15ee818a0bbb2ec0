// The B and D hadrons that give jets their flavour.
#pragma once

#include "Pythia8/Pythia.h"

// 5 or 4 for a hadron with open bottom or charm, and 0 for any other particle.
inline int openFlavour(const Pythia8::Particle &p) {
  if (p.idAbs() < 400 || !p.isHadron()) return 0;
  const int first = p.idAbs() / 1000 % 10, second = p.idAbs() / 100 % 10;
  const bool quarkonium = first == 0 && second == p.idAbs() / 10 % 10;
  const int heaviest = std::max(first, second);
  return heaviest >= 4 && !quarkonium ? heaviest : 0;
}

// 5 for a B hadron that decays weakly, 4 for such a D hadron that is not from a B, and else 0.
inline int labellingFlavour(const Pythia8::Event &event, int i) {
  const int flavour = openFlavour(event[i]);
  if (!flavour) return 0;
  for (int daughter : event[i].daughterList())
    if (openFlavour(event[daughter]) == flavour) return 0;
  // A status below 70 marks the parton shower, before which there is no hadron.
  for (int up = event[i].mother1(); flavour == 4 && up > 0; up = event[up].mother1()) {
    if (openFlavour(event[up]) == 5) return 0;
    if (event[up].statusAbs() < 70) break;
  }
  return flavour;
}
