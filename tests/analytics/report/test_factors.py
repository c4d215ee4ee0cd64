import pytest

from analytics.report.factors import format_feature


@pytest.mark.parametrize(
    ("feature", "title", "expected"),
    [
        ("icd9:492", "Emphysema", "492 Emphysema"),
        ("icd9:492.9", "492.9", "492.9"),
        ("icd10:J43", None, "icd10:J43"),
        ("drug:N05", "N05", "drug:N05"),
        ("covariate:smoking=current", "smoking=current, against never", "smoking=current, against never"),
        ("measurement:3038553", "Body mass index, per 5", "measurement:3038553 Body mass index, per 5"),
        ("score:charlson", "Charlson comorbidity index", "Charlson comorbidity index"),
    ],
)
def test_feature_label_never_repeats_its_code(feature, title, expected):
    assert format_feature(feature, title) == expected
