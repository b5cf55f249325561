import pytest

from crowdmatch.phrases import number, percent


@pytest.mark.parametrize(
    ("share", "written"),
    [
        (0, "0%"),
        (0.0004, "<0.1%"),
        (0.034, "3.4%"),
        (0.5, "50%"),
        (0.996, "99.6%"),
        (0.9999, ">99.9%"),
        (1, "100%"),
        (None, ""),
    ],
)
def test_a_share_is_never_rounded_to_certainty(share, written):
    assert percent(share) == written


@pytest.mark.parametrize(
    ("amount", "written"),
    [
        (0, "0"),
        (-0.0, "0"),
        (650.0, "650"),
        (-65.04999999, "-65.05"),
        (1234567.8, "1,234,568"),
        (0.00123456, "0.0012346"),
        (1e300, "1e+300"),
    ],
)
def test_a_number_keeps_its_leading_digits(amount, written):
    assert number(amount) == written
