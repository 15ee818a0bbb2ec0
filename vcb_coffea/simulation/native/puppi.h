// Makes Delphes' PUPPI work, and checks that it does.
//
// RunPUPPI leaves the charge of the tracks that it passes on unset. Where that memory holds 0, as
// in conda-forge's build, PUPPI sees no tracks and keeps all of the neutral pile-up.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "ExRootAnalysis/ExRootConfReader.h"
#include "TObjArray.h"
#include "modules/Delphes.h"

// Delphes does not install these two classes' headers. The names give the symbol that we replace.
struct RecoObj {
  float momentum[4];
  int species;
  float vertexFit[3];
  int origin;  // 0 for neutrals, 1 for tracks from the primary vertex, 2 for other tracks
  float unused[7];
  int charge;
};

struct PuppiContainer {
  void initialize(const std::vector<RecoObj> &particles);
};

inline bool repairPuppi = true;

// The dynamic linker prefers this definition to the library's, which it then calls.
void PuppiContainer::initialize(const std::vector<RecoObj> &particles) {
  using Original = void (*)(PuppiContainer *, const std::vector<RecoObj> &);
  static const auto original = reinterpret_cast<Original>(
      dlsym(RTLD_NEXT, "_ZN14PuppiContainer10initializeERKSt6vectorI7RecoObjSaIS1_EE"));
  if (!original) throw std::runtime_error("this Delphes has no PUPPI that we know");
  const bool knownLayout = std::all_of(
      particles.data(), particles.data() + particles.size(), [](const RecoObj &p) {
        return p.origin >= 0 && p.origin <= 2 && p.species >= 1 && p.species <= 5;
      });
  if (!repairPuppi || !knownLayout) return original(this, particles);
  std::vector<RecoObj> repaired = particles;
  for (RecoObj &p : repaired) p.charge = p.origin != 0;
  original(this, repaired);
}

// Refuses pile-up that a card cannot add, or that its PUPPI does not remove.
class PileUpCheck {
 public:
  PileUpCheck(ExRootConfReader &card, Delphes &delphes) {
    if (card.GetDouble("::VcbPileUp", 0.0) <= 0) return;
    bool merges = false;
    ExRootConfParam path = card.GetParam("::ExecutionPath");
    for (int i = 0; i < path.GetSize(); ++i) {
      const std::string name = path[i].GetString();
      const TString type = card.GetModules()->at(name.c_str());
      merges |= name == "PileUpMerger";
      if (type != "RunPUPPI") continue;
      const std::string output =
          card.GetString((name + "::OutputArrayNeutrals").c_str(), "puppiNeutrals");
      before = delphes.ImportArray(
          card.GetString((name + "::NeutralInputArray").c_str(), "Calorimeter/towers"));
      after = delphes.ImportArray((name + "/" + output).c_str());
    }
    if (!merges) throw std::runtime_error("--pile-up needs a card that runs a PileUpMerger");
  }

  void count() {
    if (!before) return;
    given += before->GetEntriesFast();
    kept += after->GetEntriesFast();
    if (given > 20000) verify();
  }

  void verify() const {
    if (kept > 0.7 * given)
      throw std::runtime_error("PUPPI keeps " + std::to_string(100 * kept / given) +
                               "% of the neutral particles, so it does not work in this Delphes; "
                               "run without --pile-up");
  }

 private:
  const TObjArray *before = nullptr, *after = nullptr;
  long given = 0, kept = 0;
};
