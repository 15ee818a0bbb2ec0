# A |Vcb| analysis of Delphes samples. Paths are relative to this file.
# Check it with `vcb check analysis.yml`; run it with `vcb run analysis.yml -o out`.

# Files from `vcb simulate` record their cross section. For any others, give it in pb, times
# branching fractions, after any generator filter.
samples:
  ttbar:                        # semileptonic, taus included
    files: samples/ttbar/all/*.root
    # cross_section: 364.4      # 832 pb x 0.438
  ttbar_cb:
    role: signal
    replaces: ttbar             # the W -> bc events of ttbar are dropped for these
    files: samples/ttbar_cb/all/*.root
    # cross_section: 0.3063     # 364.4 pb x 0.041^2 / 2
  # Add tW, WW and W+jets in the same way. A sample made in parts that do not overlap:
  # wjets:
  #   k_factor: 1.1
  #   slices:
  #     low_pt:  {files: samples/wjets/pt20-200/*.root}
  #     high_pt: {files: samples/wjets/pt200-inf/*.root}

models:                         # published, compact, a model folder or an ONNX file
  sophon: published
  sophon_ak4: published
