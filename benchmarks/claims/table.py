"""The claims, and what the stored figures say of each."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from recombine.scoring.statistics import RunScore, difference, verdict

VERDICTS = {"better": "**Holds**", "worse": "**Reversed**"}


class Claim(NamedTuple):
    """That `arm` does better than the arm `than`. `published` gives the paper's figures in that order."""

    text: str
    experiment: str
    arm: str
    than: str
    published: str
    measure: str = "score"


ERRORS = {("adamw", "score"), ("sgd", "score"), ("rooms", "score"), ("gap", "score")}
CLAIMS = [
    Claim("Cars3D: AIN beats ResNet-18", "cars3d", "ain", "monolithic", "43.9; 33.9"),
    Claim("Cars3D: so does `separate`", "cars3d", "separate", "monolithic", "46.7; 33.9"),
    Claim("dSprites: AIN beats one network", "wirings", "ain", "monolithic", "61.4; 21.4"),
    Claim("dSprites: c=2 is easier than c=1", "ladder", "c=2", "c=1", "86.7; 21.4"),
    Claim("c=3 is easier than c=2", "ladder", "c=3", "c=2", "97.9; 86.7"),
    Claim("The same, nested and on the same rows", "ladder", "c=3, nested", "c=2, nested", "", "corner"),
    Claim("molhiv: SEM beats the baseline", "molhiv", "sem", "baseline", "78.4; 76.3"),
    Claim("SEM-IL beats the baseline", "molhiv", "sem-il", "baseline", "79.1; 76.3"),
    Claim("Also a baseline of its length", "molhiv", "sem-il", "baseline, longer", ""),
    Claim("Also SEM alone", "molhiv", "sem-il", "sem", "79.1; 78.4"),
    Claim("Its probes beat the baseline's", "molhiv", "sem-il", "baseline", "87.8; 80.1", "probes"),
    Claim("HOMO-LUMO gap: SEM-IL beats the baseline", "gap", "sem-il", "baseline", "98; 109"),
    Claim("Also a baseline of its length", "gap", "sem-il", "baseline, longer", ""),
    Claim("dSprites, the paper's SGD: SEM-IL beats the baseline", "sgd", "sem-il", "baseline", "40.1; 109"),
    Claim("It beats SEM alone", "sgd", "sem-il", "sem", "40.1; 109"),
    Claim("It beats IL alone", "sgd", "sem-il", "il", "40.1; 56.4"),
    Claim("Sampled labels beat argmax", "sgd", "sem-il", "argmax", ""),
    Claim("Generations raise topographic similarity", "sgd", "sem-il", "sem", "", "similarity"),
    Claim("`rooms`, SGD: SEM-IL beats the baseline", "rooms", "sem-il", "baseline", ""),
    Claim("It beats SEM alone", "rooms", "sem-il", "sem", ""),
    Claim("It beats IL alone", "rooms", "sem-il", "il", ""),
    Claim("Sampled labels beat argmax", "rooms", "sem-il", "argmax", ""),
    Claim("dSprites, our AdamW: SEM-IL beats a tuned baseline", "adamw", "sem-il", "tuned baseline", ""),
    Claim("It beats SEM alone", "adamw", "sem-il", "sem", ""),
    Claim("It beats IL alone", "adamw", "sem-il", "il", ""),
    Claim("Sampled labels beat argmax", "adamw", "sem-il", "argmax", ""),
]


def claims_table(folder: Path) -> str:
    """In Markdown, a row for each claim whose two arms have figures in the folder."""
    lines = ["| Claim | Published | Ours | Seeds | Difference | Verdict |", "|---|---:|---:|---:|---:|---|"]
    for claim in CLAIMS:
        if cells := _cells(claim, folder / f"{claim.experiment}.csv"):
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def _cells(claim: Claim, stored: Path) -> list[str]:
    if not stored.exists():
        return []
    ends = [f"{claim.measure}_low", f"{claim.measure}_high"]
    figures = pd.read_csv(stored).reindex(columns=["arm", "seed", claim.measure, *ends])
    paired = figures.pivot(index="seed", columns="arm", values=claim.measure)
    paired = paired.reindex(columns=[claim.arm, claim.than]).dropna()
    if paired.empty:
        return []
    gain = difference(
        *({(0, seed): RunScore(score) for seed, score in paired[arm].items()} for arm in paired)
    )
    said = verdict(gain, lower_is_better=(claim.experiment, claim.measure) in ERRORS)
    digits = 2 if paired.abs().max(axis=None) < 1 else 1
    spread = len(paired) > 1
    ours = []
    for arm, scores in paired.items():
        low, high = figures.set_index(["arm", "seed"]).loc[(arm, scores.index[0]), ends]
        lone = f" ({low:.{digits}f} to {high:.{digits}f})" if pd.notna(low) else ""
        ours.append(f"{scores.mean():.{digits}f}" + (f" ± {scores.std():.{digits}f}" if spread else lone))
    return [
        claim.text,
        claim.published,
        "; ".join(ours),
        str(len(paired)),
        f"{gain.mean:+.{digits}f}" + f" ± {gain.margin:.{digits}f}" * spread,
        VERDICTS.get(said, said.capitalize()),
    ]
