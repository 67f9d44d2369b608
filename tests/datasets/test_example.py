import pandas as pd
import pytest
from support import row

import eaastats as ea


def test_the_example_is_seeded(example):
    pd.testing.assert_frame_equal(example, ea.datasets.example())
    assert not example.ClockA.equals(ea.datasets.example(rng=1).ClockA)


@pytest.mark.parametrize(
    ("clock", "level", "truth"),
    [
        ("ClockA", "Black", 0),
        ("ClockB", "Black", 3),
        ("ClockC", "obese", 2),
        ("ClockC", "FFPE", 4),
        ("Pace", "obese", 0.05),
    ],
)
def test_planted_shifts_are_recovered(example, clock, level, truth):
    data = example[example.tissue != "tumour"].assign(obesity=ea.obesity(example.bmi))
    result = ea.bias_test(
        data, clock, groups=["ancestry", "obesity", "preservation"], baseline={"ancestry": "White"}, cohort="cohort"
    )
    shift = row(result, "shift", level=level)
    assert abs(shift.estimate - truth) < 3 * shift.std_error
