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
    if (wanted > 0 && !pythia.init()) fail("Pythia could not start");
  }

  // Moves to the next event that passes the filters; false once the job is complete.
  bool next() {
    while (kept < wanted) {
      const bool complete = pythia.next();
      if (!complete && !(roulette && roulette->hasEndedEvent())) {
        if (pythia.info.atEndOfFile()) break;
        if (++failed > 10 + completed / 20) fail("too many events fail");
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
    if (kept == 0 && pythia.logger.errorTotalNumber() > 0 && !diagnosis().empty())
      fail("no event could be made");
    return false;
  }

  long count() const { return kept; }
  double weight() const { return roulette ? roulette->weight() : pythia.info.weight(); }

  // Each variation's weight over the nominal one: the shower's, then the Les Houches file's.
  std::vector<double> variations() const {
    const Pythia8::Info &info = pythia.info;
    std::vector<double> ratios;
    // Group 0 is the nominal weight.
    for (int i = 1; showerVariations && i < info.nWeightGroups(); ++i)
      ratios.push_back(info.getGroupWeight(i));
    for (std::size_t i = 0; i < lheWeights.size(); ++i)
      ratios.push_back(info.eventWeightLHEF ? lheWeight(i) / info.eventWeightLHEF : 1.0);
    return ratios;
  }

  std::string summary() const {
    const double picobarn = generated > 0 ? 1e9 * pythia.info.sigmaGen() : 0.0;
    std::ostringstream text;
    text << std::setprecision(12) << "{\"events\": " << kept << ", \"generated\": " << generated
         << ", \"weight\": " << keptWeight << ", \"generated_weight\": " << generatedWeight
         << ", \"generator_cross_section\": " << picobarn
         << ", \"cpu_seconds\": " << double(std::clock()) / CLOCKS_PER_SEC << "}";
    return text.str();
  }

 private:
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

  // Pythia's errors, which it has been told not to print as they happen.
  std::string diagnosis() const {
    std::string text;
    for (const auto &[message, times] : pythia.logger)
      if (message[0] == 'A' || message[0] == 'E')
        text += "\npythia: " + message + " (" + std::to_string(times) + " times)";
    return text;
  }

  [[noreturn]] void fail(const std::string &what) const {
    throw std::runtime_error(what + diagnosis());
  }

  Pythia8::CombineMatchingInput matching;
  ShowerState shower;
  std::shared_ptr<Roulette> roulette;
  const std::vector<std::string> lheWeights = linesOf("lhe_weights.txt");
  bool forwardB = false, showerVariations = false;
  long wanted = 0, generated = 0, completed = 0, kept = 0, failed = 0;
  double leptonPt = 0, generatedWeight = 0, keptWeight = 0;
};
