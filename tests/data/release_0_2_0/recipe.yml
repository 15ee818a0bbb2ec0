based_on: deepset
architecture: {phi_dims: [8], rho_dims: [8]}
optimisation: {epochs: 1, examples_per_epoch: 64, batch_size: 32}
validation_fraction: 0.3
