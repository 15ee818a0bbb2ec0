// Pythia, set up from pythia.cmnd, with our processes, filters and counts.
#pragma once

#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "Pythia8/Pythia.h"
#include "Pythia8Plugins/CombineMatchingInput.h"
#include "Pythia8Plugins/PowhegHooks.h"
#include "physics.h"
#include "roulette.h"
#include "showers.h"

inline std::vector<std::string> linesOf(const char *file) {
  std::vector<std::string> lines;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

class Generator {
 public:
  Pythia8::Pythia pythia{"", false};
  int meson = 0;

  Generator() {
    for (const char *flag : {"Vcb:oneLeptonicW", "Vcb:tW", "Vcb:pruneRecord", "Vcb:forwardB"})
      pythia.settings.addFlag(flag, false);
    pythia.settings.addFlag("Vcb:repairPuppi", true);
    pythia.settings.addParm("Vcb:leptonPt", 0.0, true, false, 0.0, 0.0);
    pythia.settings.addParm("Vcb:generosity", 1.0, true, false, 0.0, 0.0);
    pythia.settings.addWord("Vcb:enrich", "none");
    for (const std::string &line : linesOf("pythia.cmnd"))
      if (!pythia.readString(line)) throw std::runtime_error("Pythia rejects a setting: " + line);
    addHooks();
    wanted = pythia.mode("Main:numberOfEvents");
    leptonPt = pythia.parm("Vcb:leptonPt");
    forwardB = pythia.flag("Vcb:forwardB");
    matched = pythia.flag("JetMatching:merge");
    if (wanted > 0 && !pythia.init()) fail("Pythia could not start");
  }

  // Moves to the next event that passes the filters; false once the job is complete.
  bool next() {
    while (kept < wanted) {
      const long abortsBefore = matched ? aborts() : 0;
      const bool complete = pythia.next();
      if (!complete && !(roulette && roulette->hasEndedEvent())) {
        if (pythia.info.atEndOfFile()) break;
        if (matched && aborts() == abortsBefore) {
          ++vetoed;
          vetoedWeight += pythia.info.weight();
        } else if (++failed > 10 + (completed + vetoed) / 20) {
          fail("too many events fail");
        }
        continue;
      }
      ++generated;
      completed += complete;
      // Enrichment starts from events of unit weight.
      generatedWeight += roulette ? 1.0 : pythia.info.weight();
      if (!complete || !passesFilters()) {
        if (completed > 1000 * (kept + 5)) throw std::runtime_error("no events pass the filter");
        continue;
      }
      keptWeight += weight();
      if (++kept % 20 == 0) std::cout << "progress " << kept << std::endl;
      return true;
    }
    if (failed > 0 && completed + vetoed == 0) fail("no event could be made");
    return false;
  }

  long count() const { return kept; }
  double weight() const { return roulette ? roulette->weight() : pythia.info.weight(); }

  // Each variation's weight over the nominal one: the shower's, then the Les Houches file's.
  std::vector<double> variations() const {
    const Pythia8::Info &info = pythia.info;
    std::vector<double> ratios;
    // Group 0 is the nominal weight. Info::getGroupWeight would multiply by a Les Houches weight.
    for (int i = 1; showerVariations && i < info.nWeightGroups(); ++i)
      ratios.push_back(info.weightContainerPtr->weightsShowerPtr->getGroupWeight(i));
    for (std::size_t i = 0; i < lheWeights.size(); ++i)
      ratios.push_back(info.eventWeightLHEF ? lheWeight(i) / info.eventWeightLHEF : 1.0);
    return ratios;
  }

  std::string summary() const {
    std::ostringstream text;
    text << std::setprecision(12) << "{\"events\": " << kept << ", \"generated\": " << generated
         << ", \"weight\": " << keptWeight << ", \"generated_weight\": " << generatedWeight
         << ", \"generator_cross_section\": " << picobarn()
         << ", \"cpu_seconds\": " << double(std::clock()) / CLOCKS_PER_SEC << "}";
    return text.str();
  }

  // Pythia's errors, which it has been told not to print as they happen.
  std::string diagnosis() const {
    std::string text;
    for (const auto &[message, times] : pythia.logger)
      if ((message[0] == 'A' || message[0] == 'E') && message.find("reached end") == message.npos)
        text += "\npythia: " + message + " (" + std::to_string(times) + " times)";
    return text;
  }

 private:
  // After matching. Pythia's own figure misses the vetoes that follow the last accepted event.
  double picobarn() const {
    const Pythia8::Info &info = pythia.info;
    if (generated == 0) return 0;
    const int strategy = matched ? std::abs(info.lhaStrategy()) : 0;
    if (strategy == 4) return generatedWeight / (generated + vetoed);
    if (strategy != 3 || generatedWeight + vetoedWeight == 0) return 1e9 * info.sigmaGen();
    double stated = 0;
    for (int i = 0; i < info.nProcessesLHEF(); ++i) stated += info.sigmaLHEF(i);
    return stated * generatedWeight / (generatedWeight + vetoedWeight);
  }

  // Pythia logs an abort for an event that fails, and none for one that is vetoed.
  long aborts() const {
    long count = 0;
    for (const auto &[message, times] : pythia.logger) count += message[0] == 'A' ? times : 0;
    return count;
  }

  void addHooks() {
    if (pythia.flag("JetMatching:merge")) matching.setHook(pythia);
    if (pythia.mode("POWHEG:veto") > 0)
      pythia.addUserHooksPtr(std::make_shared<Pythia8::PowhegHooks>());
    if (pythia.flag("Vcb:oneLeptonicW")) pythia.addUserHooksPtr(std::make_shared<OneLeptonicW>());
    if (pythia.flag("Vcb:tW")) pythia.setSigmaPtr(std::make_shared<GluonBottomToTopW>());
    showerVariations = pythia.flag("UncertaintyBands:doVariations");
    if (showerVariations) pythia.setShowerModelPtr(std::make_shared<Showers>(shower));
    if (const std::string channel = pythia.word("Vcb:enrich"); channel != "none") {
      roulette = std::make_shared<Roulette>(pythia.process, shower, channel == "boosted",
                                            pythia.parm("Vcb:generosity"));
      pythia.addUserHooksPtr(roulette);
    }
  }

  bool passesFilters() {
    if (forwardB && !(meson = findForwardB(pythia.event))) return false;
    if (leptonPt > 0 && !hasLepton(pythia.event, leptonPt)) return false;
    return !roulette || roulette->keepsComplete(pythia.event);
  }

  double lheWeight(std::size_t i) const {
    const Pythia8::Info &info = pythia.info;
    if (info.weights_detailed && info.weights_detailed->count(lheWeights[i]))
      return info.weights_detailed->at(lheWeights[i]);
    if (info.weights_compressed && info.weights_compressed->size() == lheWeights.size())
      return (*info.weights_compressed)[i];
    throw std::runtime_error("an event lacks the weight " + lheWeights[i]);
  }

  [[noreturn]] void fail(const std::string &what) const {
    throw std::runtime_error(what + diagnosis());
  }

  Pythia8::CombineMatchingInput matching;
  ShowerState shower;
  std::shared_ptr<Roulette> roulette;
  const std::vector<std::string> lheWeights = linesOf("lhe_weights.txt");
  bool forwardB = false, showerVariations = false, matched = false;
  long wanted = 0, generated = 0, completed = 0, kept = 0, failed = 0, vetoed = 0;
  double leptonPt = 0, generatedWeight = 0, keptWeight = 0, vetoedWeight = 0;
};
