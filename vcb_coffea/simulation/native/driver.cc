// One job of `vcb simulate`, run in its own folder: driver MODE [CARD...]
//
//   events         pythia.cmnd through the Delphes cards into events.root
//   cross-section  pythia.cmnd alone
//   minimum-bias   pythia.cmnd into minimum_bias.pileup
//
// It prints "progress N" as it goes and writes summary.json last.

#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "ExRootAnalysis/ExRootConfReader.h"
#include "ExRootAnalysis/ExRootTreeBranch.h"
#include "ExRootAnalysis/ExRootTreeWriter.h"
#include "Pythia8/Pythia.h"
#include "TFile.h"
#include "TObjString.h"
#include "TROOT.h"
#include "TRandom.h"
#include "TTree.h"
#include "classes/DelphesPileUpWriter.h"
#include "generator.h"
#include "puppi.h"
#include "record.h"

namespace {

using Algorithm = ROOT::RCompressionSetting::EAlgorithm;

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

void describe(HepMCEvent &event, const Generator &generator) {
  const Pythia8::Info &info = generator.pythia.info;
  event.Number = generator.count() - 1;
  event.ProcessID = info.code();
  event.Weight = generator.weight();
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

// The nominal weight comes first, as in the files of Delphes' own programs.
void addWeights(ExRootTreeBranch &branch, const Generator &generator) {
  static_cast<Weight *>(branch.NewEntry())->Weight = generator.weight();
  for (double ratio : generator.variations())
    static_cast<Weight *>(branch.NewEntry())->Weight = generator.weight() * ratio;
}

// What the file is, from description.json, and how its job went.
void writeRecord(const Generator &generator) {
  const std::string record = "{\"sample\": " + linesOf("description.json").at(0) +
                             ", \"summary\": " + generator.summary() + "}";
  TObjString(record.c_str()).Write("vcb_simulate");
}

void writeEvents(Generator &generator, const std::vector<std::string> &cards) {
  Pythia8::Pythia &pythia = generator.pythia;
  repairPuppi = pythia.flag("Vcb:repairPuppi");
  ExRootConfReader configuration;
  for (const std::string &card : cards) configuration.ReadFile(card.c_str());

  // ZLIB has a checksum, which ROOT's ZSTD lacks, so damage to a file shows when it is read.
  TFile file("events.root", "RECREATE", "", ROOT::CompressionSettings(Algorithm::kZLIB, 1));
  if (file.IsZombie()) throw std::runtime_error("cannot create events.root");
  // Delphes' own tree only holds the buffers; it is never filled or written.
  ExRootTreeWriter writer(&file, "Delphes");
  ExRootTreeBranch *events = writer.NewBranch("Event", HepMCEvent::Class());
  ExRootTreeBranch *weights = writer.NewBranch("Weight", Weight::Class());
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
    describe(*static_cast<HepMCEvent *>(events->NewEntry()), generator);
    addWeights(*weights, generator);
    if (tree->Fill() < 0) throw std::runtime_error("cannot write events.root");
  }
  pileUp.verify();
  delphes.FinishTask();
  file.cd();
  tree->Write("", TObject::kOverwrite);
  writeRecord(generator);
  writer.GetTree()->SetDirectory(nullptr);
  file.Close();
  if (file.TestBit(TFile::kWriteError)) throw std::runtime_error("cannot write events.root");
}

// Some of Pythia's plugins log an error and then end the program themselves.
class DiagnosisAtExit {
 public:
  explicit DiagnosisAtExit(const Generator &generator) {
    running = &generator;
    on_exit([](int status, void *) {
      if (!running) return;
      std::cout << running->diagnosis() << std::endl;
      // ROOT would crash as it tidies up in mid-event, and the job would be tried again.
      std::_Exit(status);
    }, nullptr);
  }
  ~DiagnosisAtExit() { running = nullptr; }

 private:
  static inline const Generator *running = nullptr;
};

}  // namespace

int main(int argc, char **argv) {
  // Nobody would collect the work of a job that outlives its command.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    const std::string mode = argc > 1 ? argv[1] : "";
    gROOT->SetBatch();
    Generator generator;
    const DiagnosisAtExit diagnosis(generator);
    if (mode == "events") writeEvents(generator, {argv + 2, argv + argc});
    else if (mode == "minimum-bias") writeMinimumBias(generator);
    else if (mode == "cross-section") while (generator.next()) {}
    else throw std::runtime_error("unknown mode '" + mode + "'");
    std::ofstream("summary.json") << generator.summary() << "\n";
    return 0;
  } catch (const std::exception &error) {
    std::cout << "failed: " << error.what() << std::endl;
    return 1;
  }
}
