"""The loaders reject invalid options before they read any file."""

import pytest

from analytics import Study, UserError


@pytest.fixture(scope="module")
def new_study(tmp_path_factory):
    return Study.init(tmp_path_factory.mktemp("options") / "study")


@pytest.mark.parametrize(
    ("method_name", "options", "message"),
    [
        ("load_claims", {"layout": "unknown"}, "no layout unknown. The layouts are simple, synpuf"),
        ("load_claims", {"date_format": "iso"}, "--date-format cannot be iso"),
        ("load_claims", {"encoding": "utf-9"}, "no encoding utf-9"),
        ("load_gbd", {"round": 21}, "--round .* not 21"),
        ("load_gbd", {"encoding": "hex"}, "no encoding hex"),
        ("load_images", {"dataset": " "}, "--dataset NAME"),
        ("load_images", {"dataset": "ct", "window": (400, -1000)}, "--window is 400 -1000"),
        ("load_images", {"dataset": "ct", "crop_mm": 0}, "--crop-mm is 0"),
        ("load_images", {"dataset": "ct", "crop_mm": 501}, "--crop-mm is 501"),
        ("load_images", {"dataset": "ct", "encoding": "utf-9"}, "no encoding utf-9"),
    ],
)
def test_invalid_option_raises_user_error(new_study, tmp_path, method_name, options, message):
    with pytest.raises(UserError, match=message):
        getattr(new_study, method_name)(tmp_path / "missing.csv", **options)
