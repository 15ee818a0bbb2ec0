// One job of `vcb simulate`, run in its own folder: driver MODE [CARD...]
//
//   events         pythia.cmnd through the Delphes cards into events.root
//   cross-section  pythia.cmnd alone
//   minimum-bias   pythia.cmnd into minimum_bias.pileup
//
// It prints "progress N" as it goes and writes summary.json last.

#include <fstream>
#include <iomanip>
#include <iostream>
#include <stdexcept>

#include "ExRootAnalysis/ExRootConfReader.h"
#include "ExRootAnalysis/ExRootTreeBranch.h"
#include "ExRootAnalysis/ExRootTreeWriter.h"
#include "Pythia8/Pythia.h"
#include "Pythia8Plugins/CombineMatchingInput.h"
#include "TFile.h"
#include "TROOT.h"
#include "TRandom.h"
#include "TTree.h"
#include "classes/DelphesPileUpWriter.h"
#include "physics.h"
#include "puppi.h"
#include "record.h"

namespace {

using Algorithm = ROOT::RCompressionSetting::EAlgorithm;

class Generator {
 public:
  Pythia8::Pythia pythia{"", false};
  int meson = 0;

  Generator() {
    for (const char *flag : {"Vcb:oneLeptonicW", "Vcb:tW", "Vcb:pruneRecord", "Vcb:forwardB"})
      pythia.settings.addFlag(flag, false);
    pythia.settings.addFlag("Vcb:repairPuppi", true);
    pythia.settings.addParm("Vcb:leptonPt", 0.0, true, false, 0.0, 0.0);
    if (!pythia.readFile("pythia.cmnd")) throw std::runtime_error("Pythia rejects a setting");
    if (pythia.flag("JetMatching:merge")) {
      matching = std::make_unique<Pythia8::CombineMatchingInput>();
      matching->setHook(pythia);
    }
    if (pythia.flag("Vcb:oneLeptonicW")) pythia.addUserHooksPtr(std::make_shared<OneLeptonicW>());
    if (pythia.flag("Vcb:tW")) pythia.setSigmaPtr(std::make_shared<GluonBottomToTopW>());
    wanted = pythia.mode("Main:numberOfEvents");
    leptonPt = pythia.parm("Vcb:leptonPt");
    forwardB = pythia.flag("Vcb:forwardB");
    repairPuppi = pythia.flag("Vcb:repairPuppi");
    if (wanted > 0 && !pythia.init()) throw std::runtime_error("Pythia could not start");
  }

  // Moves to the next event that passes the filters; false once the job is complete.
  bool next() {
    while (kept < wanted) {
      if (!pythia.next()) {
        if (pythia.info.atEndOfFile()) return false;
        if (++failed > 10 + generated / 20) throw std::runtime_error("too many events fail");
        continue;
      }
      ++generated;
      generatedWeight += pythia.info.weight();
      if (forwardB) meson = findForwardB(pythia.event);
      if ((forwardB && !meson) || (leptonPt > 0 && !hasLepton(pythia.event, leptonPt))) {
        if (generated > 1000 * (kept + 5)) throw std::runtime_error("no events pass the filter");
        continue;
      }
      keptWeight += pythia.info.weight();
      if (++kept % 20 == 0) std::cout << "progress " << kept << std::endl;
      return true;
    }
    return false;
  }

  long count() const { return kept; }

  void writeSummary() {
    const double picobarn = generated > 0 ? 1e9 * pythia.info.sigmaGen() : 0.0;
    std::ofstream("summary.json")
        << std::setprecision(12) << "{\"events\": " << kept << ", \"generated\": " << generated
        << ", \"weight\": " << keptWeight << ", \"generated_weight\": " << generatedWeight
        << ", \"generator_cross_section\": " << picobarn << "}\n";
  }

 private:
  std::unique_ptr<Pythia8::CombineMatchingInput> matching;
  bool forwardB = false;
  long wanted = 0, generated = 0, kept = 0, failed = 0;
  double leptonPt = 0, generatedWeight = 0, keptWeight = 0;
};

void writeMinimumBias(Generator &generator) {
  DelphesPileUpWriter writer("minimum_bias.pileup");
  while (generator.next()) {
    for (const Pythia8::Particle &p : generator.pythia.event)
      if (p.isFinal() && p.isVisible() && std::abs(p.eta()) < 5.5)
        writer.WriteParticle(p.id(), p.xProd(), p.yProd(), p.zProd(), p.tProd(), p.px(), p.py(),
                             p.pz(), p.e());
    writer.WriteEntry();
  }
  writer.WriteIndex();
}

// An empty copy of Delphes' tree in `file`, with the leaves of leaves.txt, or all if it has none.
TTree *outputTree(TTree &full, TFile &file) {
  std::ifstream leaves("leaves.txt");
  bool first = true;
  for (std::string leaf; leaves >> leaf; first = false) {
    if (first) full.SetBranchStatus("*", false);
    full.SetBranchStatus(leaf.c_str(), true);
  }
  file.cd();
  TTree *tree = full.CloneTree(0);
  tree->SetDirectory(&file);
  tree->SetAutoFlush(1000);
  return tree;
}

void describe(HepMCEvent &event, const Pythia8::Info &info, long number) {
  event.Number = number;
  event.ProcessID = info.code();
  event.Weight = info.weight();
  event.CrossSection = 1e9 * info.sigmaGen();
  event.CrossSectionError = 1e9 * info.sigmaErr();
  event.Scale = info.QRen();
  event.AlphaQED = info.alphaEM();
  event.AlphaQCD = info.alphaS();
  event.ID1 = info.id1();
  event.ID2 = info.id2();
  event.X1 = info.x1();
  event.X2 = info.x2();
  event.ScalePDF = info.QFac();
  event.PDF1 = info.pdf1();
  event.PDF2 = info.pdf2();
  event.MPI = info.nMPI();
  event.ReadTime = event.ProcTime = 0;
}

void writeEvents(Generator &generator, const std::vector<std::string> &cards) {
  Pythia8::Pythia &pythia = generator.pythia;
  ExRootConfReader configuration;
  for (const std::string &card : cards) configuration.ReadFile(card.c_str());

  // ZLIB has a checksum, which ROOT's ZSTD lacks, so damage to a file shows when it is read.
  TFile file("events.root", "RECREATE", "", ROOT::CompressionSettings(Algorithm::kZLIB, 1));
  if (file.IsZombie()) throw std::runtime_error("cannot create events.root");
  // Delphes' own tree only holds the buffers; it is never filled or written.
  ExRootTreeWriter writer(&file, "Delphes");
  ExRootTreeBranch *events = writer.NewBranch("Event", HepMCEvent::Class());
  Delphes delphes("Delphes");
  delphes.SetConfReader(&configuration);
  delphes.SetTreeWriter(&writer);
  RecordConverter converter(delphes, pythia.flag("Vcb:pruneRecord"));
  delphes.InitTask();
  gRandom->SetSeed(pythia.mode("Random:seed"));
  PileUpCheck pileUp(configuration, delphes);
  TTree *tree = outputTree(*writer.GetTree(), file);

  while (generator.next()) {
    writer.Clear();
    delphes.Clear();
    if (generator.meson) converter.convertAround(pythia.event, generator.meson);
    else converter.convert(pythia.event);
    delphes.ProcessTask();
    pileUp.count();
    describe(*static_cast<HepMCEvent *>(events->NewEntry()), pythia.info, generator.count() - 1);
    if (tree->Fill() < 0) throw std::runtime_error("cannot write events.root");
  }
  pileUp.verify();
  delphes.FinishTask();
  tree->Write("", TObject::kOverwrite);
  writer.GetTree()->SetDirectory(nullptr);
  file.Close();
  if (file.TestBit(TFile::kWriteError)) throw std::runtime_error("cannot write events.root");
}

}  // namespace

int main(int argc, char **argv) {
  try {
    const std::string mode = argc > 1 ? argv[1] : "";
    gROOT->SetBatch();
    Generator generator;
    if (mode == "events") writeEvents(generator, {argv + 2, argv + argc});
    else if (mode == "minimum-bias") writeMinimumBias(generator);
    else if (mode == "cross-section") while (generator.next()) {}
    else throw std::runtime_error("unknown mode '" + mode + "'");
    generator.writeSummary();
    return 0;
  } catch (const std::exception &error) {
    std::cout << "failed: " << error.what() << std::endl;
    return 1;
  }
}
