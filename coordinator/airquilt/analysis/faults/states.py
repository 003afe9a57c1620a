"""Weighing the evidence over time, with a hidden Markov model of each channel's health."""

from typing import Any

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, Finding, Kind
from airquilt.analysis.faults.scatter import Departures
from airquilt.analysis.faults.series import delayed, filled

P: dict[str, Any] = {
    "gh": 0.7,
    "gl": 0.0,
    "nu": 7,
    "infl": 2.0,
    "jp": 1.0,
    "off": 1e-5,
    "small": 3.0,
    "mid": 1.2,
    "gain": 1e-6,
    "noise": 1e-5,
    "spike": 3e-5,
    "drift": 1e-5,
    "ev": 3e-3,
    "evs": 3.0,
    "evstay": 0.7,
    "stay": 0.97,
    "rate": 0.04,
    "dout": 0.05,
    "lo": 0.35,
    "ratio": 1.4,
    "n": 11,
    "nz": 1.0,
    "dmin": 1.2,
}


def weigh(d: Departures, *, live: bool) -> Finding:
    p = P
    shape = d.actual.shape
    x, m, phi, s, reach = (a.reshape(len(a), -1) for a in d)
    ok = ~np.isnan(x - m)
    x, m, phi = (np.where(ok, a, 0) for a in (x, m, phi))
    s, reach = (np.where(ok, a * p["infl"], 1e6) * np.float32(np.sqrt(p["nu"])) for a in (s, reach))
    xp, mp = filled(delayed(x)), filled(delayed(m))
    basis = np.stack([x, m, np.ones_like(x), phi * xp, phi * mp, phi], 1) / s[:, None]
    sizes = p["lo"] * p["ratio"] ** np.arange(p["n"])
    n = len(sizes)
    offs = np.r_[sizes, -sizes]
    gains = np.array([1.7, 2.3, 3.2, 5, 1 / 1.7, 1 / 2.3, 1 / 3.2, 1 / 5])
    g = np.r_[offs * 0 + 1, offs * 0 + 1, gains]
    o = np.r_[offs, offs, gains * 0]
    gw = np.where(g > 1, g ** p["gh"], g ** p["gl"])
    now = np.c_[1 / gw, -g / gw, -o / gw]
    well = np.broadcast_to([1, -1, 0], now.shape)

    def t(e: Any) -> Any:
        e *= e
        e += 1
        np.reciprocal(e, out=e)
        for _ in range({3: 1, 7: 2, 15: 3}[p["nu"]]):
            e *= e
        return e

    A = len(g)
    wide = np.array([0.7 * p["nz"], 1.6 * p["nz"], 4.0], np.float32)
    K = A + 4
    T, C = x.shape
    stay, enter, leave = (np.empty((T, K, C), np.float32) for _ in range(3))

    def f(a: Any, b: Any) -> Any:
        return t(np.c_[a, -b].astype(np.float32) @ basis)

    stay[:, :A], enter[:, :A], leave[:, :A] = f(now, now), f(now, well), f(well, now)
    inn = (x - m - phi * (xp - mp)) / s
    fine = t(inn.copy()) + 1e-20
    enter[:, 2 * n : 4 * n] = fine[:, None]
    w = np.hypot(reach[:, None], wide[:, None] * np.float32(np.sqrt(p["nu"])))
    stay[:, A:-1] = enter[:, A:-1] = t((x - m)[:, None] / w) * (s[:, None] / w) ** p["jp"]
    leave[:, A:-1] = (t((x - m) / reach) * (s / reach) ** p["jp"])[:, None]
    stay[:, -1] = enter[:, -1] = t(inn / p["evs"]) / p["evs"] ** p["jp"]
    leave[:, -1] = fine
    jac = np.r_[1 / gw, 1, 1, 1, 1].astype(np.float32)[:, None]
    for a in (stay, enter):
        a *= jac
        np.copyto(a, 1, where=~ok[:, None])
    kinds = np.r_[
        [Kind.OFFSET] * 2 * n,
        [Kind.DRIFT] * 2 * n,
        [Kind.GAIN] * len(gains),
        Kind.NOISE,
        Kind.NOISE,
        Kind.SPIKE,
        0,
    ]
    pri = np.minimum(sizes / p["mid"], 1) ** p["small"]
    first = (np.arange(n) == 0) * p["drift"] / 2
    pin = np.r_[
        np.tile(pri * p["off"] / 10, 2),
        first,
        first,
        [p["gain"] / len(gains)] * len(gains),
        p["noise"] / 2,
        p["noise"] / 2,
        p["spike"],
        p["ev"],
    ]
    dout = p["dout"] * np.minimum(sizes / p["dmin"], 1) ** 4
    pout = np.r_[
        [1 - p["stay"]] * 2 * n, dout, dout, [1 - p["stay"]] * len(gains), 0.07, 0.07, 1, 1 - p["evstay"]
    ]
    M = np.diag(1 - pout)
    for b in (2 * n, 3 * n):
        for i in range(n - 1):
            up = min(p["rate"] / (sizes[i + 1] - sizes[i]), 0.5)
            M[b + i, b + i] -= up
            M[b + i + 1, b + i] = up
    M = M.astype(np.float32)
    enter *= pin.astype(np.float32)[:, None]
    leave *= pout.astype(np.float32)[:, None]
    F = np.empty((T, K, C), np.float32)
    a = np.zeros((K, C), np.float32)
    norm = np.empty((T, C), np.float32)
    F0 = np.empty((T, C), np.float32)
    h = np.ones(C, np.float32)
    for i in range(T):
        h2 = h * fine[i] + np.einsum("kc,kc->c", a, leave[i])
        a = M @ (a * stay[i]) + enter[i] * h
        z = norm[i] = 1 / (h2 + a.sum(0))
        a *= z
        a += 1e-18
        F[i] = a
        h = F0[i] = h2 * z + 1e-18
    if not live:
        b = np.ones((K, C), np.float32)
        h = np.ones(C, np.float32)
        for i in range(T - 1, 0, -1):
            h2 = h * fine[i] + np.einsum("kc,kc->c", b, enter[i])
            b = (M.T @ b) * stay[i] + leave[i] * h
            z = 1 / (h2 + b.sum(0))
            b *= z
            b += 1e-18
            h = h2 * z + 1e-18
            F[i - 1] *= b
            F0[i - 1] *= h
    names = np.array([Kind.OFFSET, Kind.DRIFT, Kind.GAIN, Kind.NOISE, Kind.SPIKE], np.int8)
    by = (names[:, None] == kinds).astype(np.float32) @ F
    odds = np.log(by.sum(1) + 1e-37) - np.log(F0 + F[:, -1] + 1e-37)
    return Finding(
        np.where(ok, odds.clip(-CERTAIN, CERTAIN), -CERTAIN).reshape(shape),
        names[by.argmax(1)].reshape(shape),
    )
