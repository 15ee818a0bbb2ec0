# The demo: compact taggers on small samples from `vcb simulate`. Paths are relative to this file.

notes:
- No pile-up, which leaves the preselected yields about 16% low. tW is approximated, and W+jets is not matched.

models:
  sophon: compact
  sophon_ak4: compact

# Small classifiers. Remove `model` to train them again with these settings.
boosted:
  classifier:
    model: classifiers/boosted
    folds: 3
    mass_features: true
    width: 16
    pair_width: 8
    heads: 2
    layers: 2
    class_layers: 1
    dropout: 0
    optimiser: adamw
    learning_rate: 0.003
    batch_size: 128
    epochs: 20
    validation_fraction: 0
resolved:
  samplings: 12
  classifier:
    model: classifiers/resolved
    folds: 3
    mass_features: true
    width: 16
    pair_width: 8
    heads: 2
    layers: 2
    class_layers: 1
    dropout: 0
    optimiser: adamw
    learning_rate: 0.004
    batch_size: 256
    epochs: 12
    validation_fraction: 0

# Cross sections are in pb, after the generator filters. The Delphes files are tagged when the
# demo runs. The Parquet files are more events of the same slices, tagged already.
samples:
  ttbar:
    slices:
      pt0-120_cq:
        files: [tagged/ttbar-pt0-120_cq.parquet]
        cross_section: 66.5199
      pt0-120_uq:
        files: [tagged/ttbar-pt0-120_uq.parquet]
        cross_section: 66.549
      pt120-200_cq:
        files: [tagged/ttbar-pt120-200_cq.parquet]
        cross_section: 34.2294
      pt120-200_uq:
        files: [tagged/ttbar-pt120-200_uq.parquet]
        cross_section: 34.0897
      pt200-300_cq:
        files: [tagged/ttbar-pt200-300_cq.parquet, delphes/ttbar-pt200-300_cq.root]
        cross_section: 13.2642
      pt200-300_uq:
        files: [tagged/ttbar-pt200-300_uq.parquet]
        cross_section: 13.1536
      pt300-inf_cq:
        files: [tagged/ttbar-pt300-inf_cq.parquet, delphes/ttbar-pt300-inf_cq.root]
        cross_section: 4.44258
      pt300-inf_uq:
        files: [tagged/ttbar-pt300-inf_uq.parquet]
        cross_section: 4.37987
  ttbar_cb:
    role: signal
    replaces: ttbar
    slices:
      pt0-120:
        files: [tagged/ttbar_cb-pt0-120.parquet]
        cross_section: 0.113535
      pt120-200:
        files: [tagged/ttbar_cb-pt120-200.parquet]
        cross_section: 0.0587282
      pt200-300:
        files: [tagged/ttbar_cb-pt200-300.parquet, delphes/ttbar_cb-pt200-300.root]
        cross_section: 0.0228103
      pt300-inf:
        files: [tagged/ttbar_cb-pt300-inf.parquet]
        cross_section: 0.00768933
  tw:
    slices:
      pt0-150:
        files: [tagged/tw-pt0-150.parquet]
        cross_section: 16.2963
      pt150-inf:
        files: [tagged/tw-pt150-inf.parquet]
        cross_section: 3.88793
  tw_cb:
    role: signal
    replaces: tw
    slices:
      pt0-150:
        files: [tagged/tw_cb-pt0-150.parquet]
        cross_section: 0.0138455
      pt150-inf:
        files: [tagged/tw_cb-pt150-inf.parquet]
        cross_section: 0.00345015
  wjets:
    slices:
      pt20-80:
        files: [tagged/wjets-pt20-80.parquet]
        cross_section: 6120.89
      pt80-170:
        files: [tagged/wjets-pt80-170.parquet]
        cross_section: 576.761
      pt170-300:
        files: [tagged/wjets-pt170-300.parquet]
        cross_section: 59.8195
      pt300-inf:
        files: [tagged/wjets-pt300-inf.parquet]
        cross_section: 7.88279
  ww:
    slices:
      pt0-150:
        files: [tagged/ww-pt0-150.parquet]
        cross_section: 25.8897
      pt150-inf:
        files: [tagged/ww-pt150-inf.parquet]
        cross_section: 0.990595
  ww_cb:
    role: signal
    replaces: ww
    slices:
      pt0-150:
        files: [tagged/ww_cb-pt0-150.parquet]
        cross_section: 0.0218164
      pt150-inf:
        files: [tagged/ww_cb-pt150-inf.parquet]
        cross_section: 0.000886247
