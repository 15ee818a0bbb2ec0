"""What VertexNet sees: quantities of constituents, track pairs and the jet.

None changes when the jet is mirrored or its charges are flipped, so a small sample need not
teach those symmetries. Constants shift and scale each quantity to about unit size.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from vcb_coffea.training import tracks
from vcb_coffea.training.tracks import Geometry, soft_log

CONSTITUENT_INPUTS, JET_INPUTS, PAIR_INPUTS = 24, 8, 17
_PRONG_RADII = (0.05, 0.14)
_PION_MASS = 0.14
_FLIGHT_PRIOR_MM = 30.0


def _differences(x: Tensor) -> Tensor:
    return x[:, None, :] - x[:, :, None]


def _sums(x: Tensor) -> Tensor:
    return x[:, None, :] + x[:, :, None]


def constituent_and_jet_inputs(
    features: Tensor, jet: Geometry, real: Tensor
) -> tuple[Tensor, Tensor]:
    """As (jets, constituents, inputs) and (jets, inputs)."""
    total = jet.pt.sum(1, keepdim=True).clamp(min=1e-6)
    share = jet.pt / total
    log_error = (torch.log(jet.error_phi) + 3) * jet.is_track
    columns = [
        features[:, tracks.LOG_PT],
        features[:, tracks.LOG_PT_FRACTION] - 0.7,
        features[:, tracks.DELTA_R],
        torch.log(jet.phi**2 + jet.eta**2 + 1e-4) / 2 + 2,
        log_error,
        torch.log(jet.impact_phi**2 + jet.impact_eta**2 + 1e-3) / 2 + 3,
        *jet.significances(),
    ]
    # A hadron flies along its own prong, which in a large-R jet is far from the jet's axis.
    distance2 = _differences(jet.phi) ** 2 + _differences(jet.eta) ** 2
    moments = torch.stack([share, share * jet.phi, share * jet.eta], dim=2)
    for radius in _PRONG_RADII:
        near = torch.exp((distance2 * (-0.5 / radius**2)).clamp(min=-30)) @ moments
        density = near[..., 0] + 1e-6
        phi, eta = near[..., 1] / density, near[..., 2] / density
        columns += [
            torch.log(density + 1e-3) / 2 + 1,
            torch.log((jet.phi - phi) ** 2 + (jet.eta - eta) ** 2 + 1e-4) / 2 + 3,
            *(soft_log(x) for x in jet.signed_significance(phi, eta)),
        ]
    # Energy correlation functions, which count prongs.
    distance = torch.sqrt(distance2 + 1e-8)
    weighted = distance * share[:, None, :]
    spread = weighted.sum(2)
    two_point = (spread * share).sum(1) + 1e-3
    three_point = (((weighted @ distance) * weighted).sum(2) * share).sum(1) + 1e-6
    columns.append(torch.log(spread + 1e-2) + 1.5)

    n_tracks = jet.is_track.sum(1) + 1
    summary = [
        torch.log(total[:, 0] + 1) - 4.5,
        jet.log_cosh_eta[:, 0],
        torch.log(real.sum(1) + 1) - 3,
        torch.log(n_tracks) - 2.5,
        torch.log(two_point) + 2,
        torch.log(three_point) - 2 * torch.log(two_point) + 2,
        # Track errors depend on the true pT, so these two undo the scaling of large-R inputs.
        2 * log_error.sum(1) / n_tracks,
        2 * (features[:, tracks.LOG_PT] * jet.is_track).sum(1) / n_tracks,
    ]
    stacked = torch.cat([torch.stack(columns, dim=1), features[:, tracks.IDENTITY]], dim=1)
    return stacked.transpose(1, 2), torch.stack(summary, dim=1)


def most_displaced(features: Tensor, jet: Geometry, count: int) -> Tensor:
    """Positions of the `count` most telling tracks, for `take`. Others fill up the count."""
    chi2 = (jet.impact_phi / jet.error_phi) ** 2 + (jet.impact_eta / jet.error_eta) ** 2
    lepton = features[:, tracks.ELECTRON] + features[:, tracks.MUON]
    rank = torch.log(2 + chi2) + 0.5 * features[:, tracks.LOG_PT] + 2 * lepton + 10
    return pad(rank * jet.is_track, (0, count)).topk(count, dim=1).indices


def take(table: Tensor, chosen: Tensor) -> Tensor:
    """Rows of (jets, constituents, columns), where positions past the end give zeros."""
    padded = pad(table, (0, 0, 0, 1))
    length = padded.shape[1]
    starts = torch.arange(padded.shape[0], device=chosen.device)[:, None] * length
    rows = starts + chosen.clamp(max=length - 1)
    return torch.nn.functional.embedding(rows, padded.flatten(0, 1))


def pair_inputs(features: Tensor, jet: Geometry, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """The chosen tracks' pairs as (jets, tracks, tracks, inputs), and which tracks are real."""
    table = torch.stack([*jet[:-1], features[:, tracks.CHARGE]], dim=2)
    pt, real, phi, eta, b_phi, b_eta, error_phi, error_eta, charge = take(table, chosen).unbind(2)
    pt = pt * real
    d_phi, d_eta = _differences(phi), _differences(eta)
    db_phi, db_eta = _differences(b_phi), _differences(b_eta)
    distance2 = d_phi**2 + d_eta**2

    # Fit each pair to one vertex. The last term of the variance allows for the straight lines
    # and small angles assumed.
    slack = 4e-4 * (db_phi**2 + db_eta**2) + 1e-6
    w_phi, w_eta = 1 / (_sums(error_phi**2) + slack), 1 / (_sums(error_eta**2) + slack)
    precision = d_phi**2 * w_phi + d_eta**2 * w_eta + _FLIGHT_PRIOR_MM**-2
    flight = (d_phi * db_phi * w_phi + d_eta * db_eta * w_eta) / precision
    chi2 = (db_phi - flight * d_phi) ** 2 * w_phi + (db_eta - flight * d_eta) ** 2 * w_eta

    # Track k joins the vertex of (i, j) if it meets track i at the same place.
    gap = flight[:, :, :, None] - flight[:, :, None, :]
    misfit = chi2[:, :, None, :] + precision[:, :, None, :] * gap**2
    joins = torch.exp((misfit * -0.125).clamp(min=-30))
    pt_k = pt[:, None, :].expand_as(d_phi)
    counted = torch.stack([real, charge * real, real / (pt + 0.05)], dim=2)[:, None]
    moments = torch.stack([pt_k, pt_k * d_phi, pt_k * d_eta, pt_k * distance2], dim=3)
    summed = joins @ torch.cat([moments, counted.expand(-1, chosen.shape[1], -1, -1)], dim=3)
    total, sum_phi, sum_eta, sum_distance2, members, net_charge, softness = summed.unbind(3)
    total = total + 1e-2
    mass2 = total * (sum_distance2 + _PION_MASS**2 * softness) - sum_phi**2 - sum_eta**2
    mass = torch.sqrt(mass2.clamp(min=0) + 0.05)

    # Momentum across the line of flight was carried by neutral particles, and bounds the mass.
    reach = flight.clamp(min=0.2)
    missing = torch.sqrt(
        (sum_phi + total * b_phi[:, :, None] / reach) ** 2
        + (sum_eta + total * b_eta[:, :, None] / reach) ** 2
        + 0.05
    )
    log_pt = torch.log(pt + 0.1)
    log_distance = torch.log(distance2 + 1e-4) / 2
    displacement = torch.log(1 + (b_phi / (error_phi + 1e-6)) ** 2) / 2
    displacement = displacement + torch.log(1 + (b_eta / (error_eta + 1e-6)) ** 2) / 2
    columns = [
        log_distance + 2.3,
        torch.sqrt(distance2 + 1e-4) * 3 - 1,
        log_distance + _sums(log_pt) / 2 + 0.7,
        soft_log(flight * 2) * 0.7,
        soft_log(flight * torch.sqrt(precision)) * 0.7,
        torch.log(1 + chi2) / 2 - 0.7,
        torch.exp((chi2 * -0.25).clamp(min=-30)),
        charge[:, :, None] * charge[:, None, :],
        torch.log(mass),
        torch.log(total + 1) - 3,
        torch.log(members + 1) * 2 - 2.5,
        net_charge.abs() - 1,
        torch.log(torch.sqrt(mass**2 + missing**2) + missing) - 1.5,
        _sums(displacement) / 4 - 1,
        _differences(displacement) / 3,
        _sums(log_pt) / 2 - 1.5,
        _differences(log_pt) / 2,
    ]
    return torch.stack(columns, dim=3), real
