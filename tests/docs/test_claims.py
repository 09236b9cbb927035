from pathlib import Path

import pandas as pd
import pytest

from benchmarks.claims.experiments import EXPERIMENTS, SIZES, STUDIES
from benchmarks.claims.table import CLAIMS, claims_table

PAGE = Path(__file__).parents[2] / "docs/results.md"
FIGURES = STUDIES / "claims/figures"
MARK = "<!-- Written by `python -m tests.docs.test_claims`. -->\n\n"


def test_the_manuals_table_follows_from_the_stored_figures():
    assert PAGE.read_text().partition(MARK)[2].partition("\n\n")[0] + "\n" == claims_table(FIGURES)


def test_every_claim_is_about_two_arms_of_a_study_that_exists():
    experiments = {experiment.name: experiment for experiment in EXPERIMENTS}
    assert all({claim.arm, claim.than} <= experiments[claim.experiment].arms.keys() for claim in CLAIMS)
    assert all(file.exists() for each in EXPERIMENTS for size in SIZES if (file := each.file(size)))


@pytest.mark.parametrize(
    ("experiment", "scores", "ending"),
    [
        ("molhiv", [79, 80, 81], "| 80.0 ± 1.0; 71.0 ± 1.0 | 3 | +9.0 ± 0.0 | **Holds** |"),
        ("gap", [79, 80, 81], "| +9.0 ± 0.0 | **Reversed** |"),  # an error, so that more is worse
        ("molhiv", [69, 73, 74], "| +1.0 ± 4.3 | No clear difference |"),
        ("molhiv", [79], "| 79.0; 70.0 | 1 | +9.0 | Too few seeds to tell |"),
    ],
)
def test_a_verdict_follows_from_the_paired_difference(experiment, scores, ending, tmp_path):
    lines = [("baseline", seed, 70 + seed) for seed in range(3)] + [
        ("sem-il", *each) for each in enumerate(scores)
    ]
    pd.DataFrame(lines, columns=["arm", "seed", "score"]).to_csv(tmp_path / f"{experiment}.csv")
    _, _, row = claims_table(tmp_path).splitlines()
    assert row.endswith(ending)


def test_a_lone_seed_has_its_tests_interval(tmp_path):
    (tmp_path / "cars3d.csv").write_text(
        "arm,seed,score,score_low,score_high\nmonolithic,0,20,19,21.5\nmonolithic,1,9,8,10\nain,0,30,28,31\n"
    )
    assert "| 30.0 (28.0 to 31.0); 20.0 (19.0 to 21.5) | 1 | +10.0 |" in claims_table(tmp_path)


if __name__ == "__main__":
    before, _, rest = PAGE.read_text().partition(MARK)
    PAGE.write_text(before + MARK + claims_table(FIGURES) + "\n" + rest.partition("\n\n")[2])
